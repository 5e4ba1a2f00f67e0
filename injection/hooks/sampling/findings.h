// What the prober learns from the driver, for the log's reader.
#pragma once

#include <tuple>
#include <vector>

#include "injection/hooks/log_entry.h"

namespace cutape::hooks {

/// Where a pair of events lies on its stream.
struct Bracket {
  tape::StreamId stream{};
  Position first = 0;  ///< The launches between them. There are several only in a chain of dependent launches.
  Position last = 0;
  tape::Timestamp opened = 0;  ///< When the calls that recorded them returned.
  tape::Timestamp closed = 0;
  std::int64_t opening = 0;  ///< How long the first of those took.
  std::int64_t delay = 0;    ///< For which cutape kept the stream busy before the first event.
  bool was_queued = false;   ///< That lasted until both had been recorded.
};

/// A pair of events that the GPU has passed.
struct Reading {
  Bracket bracket;
  tape::TimeSpan on_gpu;  ///< On a clock of its context's, which has an unknown origin.
  tape::TimeSpan ended;   ///< The second event was passed between these times of the host's.
};

/// How far a stream had got at some time.
struct StreamCheck {
  enum class Says : std::uint8_t {
    kEnded,     ///< All up to `position` had ended.
    kStarted,   ///< All before the work at `position` had.
    kBusy,      ///< Something on the stream had not, which may be later than `position`.
    kNotEnded,  ///< The work at `position` had not.
    kUnknown,   ///< It cannot be asked after, so what was last said of it may no longer hold.
  };

  tape::StreamId stream{};
  Position position = 0;
  tape::Timestamp time = 0;
  Says says{};
};

struct Findings {
  /// The lists are added to the other's, and the rest takes the place of its own.
  void move_into(Findings& other) {
    other.readings.insert(other.readings.end(), readings.begin(), readings.end());
    other.checks.insert(other.checks.end(), checks.begin(), checks.end());
    readings.clear();
    checks.clear();
    std::tie(other.read_until, other.tried_until, other.fault) = std::tie(read_until, tried_until, fault);
  }

  std::vector<Reading> readings;
  std::vector<StreamCheck> checks;
  tape::Timestamp read_until = 0;   ///< Each pair that the GPU had passed by then has been given.
  tape::Timestamp tried_until = 0;  ///< When the latest whole round began, even if it was not allowed to ask.
  std::uint32_t fault = 0;          ///< One that a call of the prober's returned.
};

}  // namespace cutape::hooks
