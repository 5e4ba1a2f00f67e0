#pragma once

#include <memory>

#include "injection/hooks/estimation/lengths.h"

namespace cutape::hooks {

class StreamQueue;

/// A place in one stream's order, which others may wait for.
struct Milestone {
  StreamQueue* stream = nullptr;  ///< Null once it has its time.
  Position position = 0;
  tape::Timestamp time = 0;
};

/// Something on a stream that has yet to be given its times: work, or a wait.
struct Operation {
  /// What says that it did not end before `not_before`.
  enum class Witness : std::uint8_t {
    kNone,
    kHost,  ///< A call's return or a look at a mark, either of which can be late.
    kGpu,   ///< An event.
  };

  /// Says that it ended no sooner than `time`, as something was held up by it for `held_for`.
  void witness_end(Witness by, tape::Timestamp time, std::int64_t held_for) {
    witness = by;
    not_before = time;
    waited = held_for;
  }
  bool has_ended() const { return not_after != tape::kEndOfTime; }

  Position position = 0;
  LogEntry entry;
  tape::CorrelationId correlation{};
  tape::TimeSpan call;

  tape::Timestamp ready = 0;       ///< When it starts if its stream is free.
  tape::Timestamp not_before = 0;  ///< These two bound its end.
  tape::Timestamp not_after = tape::kEndOfTime;
  std::int64_t waited = 0;
  Witness witness{};
  bool is_anchor = false;  ///< Its bounds are close enough to fit the work before it to.
  bool is_sampled = false;
  bool is_in_timed_chain = false;  ///< It is one of several dependent launches between a pair of events.
  bool has_guessed_share = false;  ///< Neither it nor some other link of its chain has been timed apart.
  std::shared_ptr<Milestone> awaited = nullptr;
  std::shared_ptr<Milestone> own_end = nullptr;

  Length length = {};
  tape::TimeSpan span = {};
};

}  // namespace cutape::hooks
