#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "injection/hooks/estimation/gpu_clock.h"
#include "injection/hooks/estimation/operation.h"

namespace cutape::hooks {

/// One stream's operations, from their calls until they are known to have ended and are given their times. It gathers
/// what is learnt of each: from samples, from marks, from the returns of waits, and from the streams that wait for it.
class StreamQueue {
 public:
  /// Is given each piece of work, in order, once it has its span.
  using Emit = std::function<void(const Operation& work)>;

  StreamQueue(Lengths& lengths, Emit emit) : lengths_(lengths), emit_(std::move(emit)) {}

  void add(Position position, const LogEntry& entry, tape::TimeSpan call, tape::CorrelationId correlation);
  /// Makes what follows wait for a place in another stream.
  void add_wait(Position position, tape::TimeSpan call, std::shared_ptr<Milestone> awaited);
  /// The end of all that has been added.
  std::shared_ptr<Milestone> milestone();
  void add_mark(std::uint32_t number, Position covers);

  /// All up to `covers` had ended by `time`. Returns the last of those, unless that was known of it already.
  Operation* ended_by(Position covers, tape::Timestamp time);
  /// The same, from a call that waited for it. With `is_sole`, it waited for nothing else.
  void awaited(Position covers, tape::TimeSpan call, bool is_sole);
  /// The GPU had reached this mark and no later one, at some moment in `time`.
  void see_mark(std::uint32_t reached, tape::TimeSpan time);
  void see(const StreamCheck& check);
  /// Returns the work that it has timed, if it can be trusted. The first of a chain has the whole chain's length for
  /// now.
  const Operation* see(const Reading& reading, GpuClock& clock);

  /// Gives their times to those that are known to have ended by `time`.
  void settle_until(tape::Timestamp time);
  /// Takes those that were launched by `launched` to have ended by `now`, and gives them their times. It stops at a
  /// wait for another stream's work that has none yet, since that may be what hangs.
  void settle_unconfirmed(tape::Timestamp launched, tape::Timestamp now);
  /// The same for all of them, and for all that they wait for.
  void settle_all(tape::Timestamp now);
  /// The work up to `covers` that is not known to have ended never ran, and is not emitted.
  void cancel_unconfirmed(Position covers);

  bool is_empty() const { return operations_.empty(); }
  std::size_t size() const { return operations_.size(); }
  bool has_unconfirmed(Position covers) const {
    return first_unconfirmed() != operations_.end() && first_unconfirmed()->position <= covers;
  }
  /// Whether something on it is known not to have ended.
  bool is_known_busy() const;
  /// When something was last learnt to have ended.
  tape::Timestamp progressed_at() const { return progressed_at_; }

  struct Unfinished {
    std::vector<const Operation*> candidates;  ///< If the stream is busy, one of these is holding it up.
    std::vector<std::uint64_t> ahead;          ///< How much unfinished work comes before each.
    std::uint64_t count = 0;                   ///< Of them and the work behind them.
  };
  /// After a fault, or while the driver is stuck, the GPU may have gone on since a sample was last found unfinished.
  Unfinished unfinished(bool can_read_samples = true) const;

 private:
  using Operations = std::deque<Operation>;
  struct Mark {
    std::uint32_t number = 0;
    Position covers = 0;
    tape::Timestamp first_missed = 0;  ///< When it was first and last seen not to have been reached.
    tape::Timestamp last_missed = 0;
  };

  Operations::const_iterator first_unconfirmed() const;
  /// The first that comes after `position`.
  Operations::iterator after(Position position);
  void bound_end(const Operations::iterator& last, tape::Timestamp time);
  void see_start(const Operations::iterator& first, const Bracket& bracket, tape::Timestamp event);
  const Operation* see_length(const Operations::iterator& first, const Reading& reading);
  const Operation* see_delayed(const Operations::iterator& work, const Reading& reading);
  const Operation* take_sample(Operation& work, std::int64_t length);
  /// Its length is exact only if it was queued behind the first of `events`, which are on the host's clock.
  const Operation* see_between(Operation& work, const Bracket& bracket, tape::TimeSpan events);
  void settle_through(Position position);
  void settle_run(std::size_t count);

  Lengths& lengths_;
  Emit emit_;
  Operations operations_;
  std::vector<Operation*> run_;
  std::deque<Mark> marks_;  ///< Those that have not been reached.
  tape::Timestamp free_from_ = 0;
  tape::Timestamp progressed_at_ = 0;
  Position busy_at_ = 0;    ///< The latest that the stream was found busy after.
  Position not_ended_ = 0;  ///< The latest that a sample's events showed not to have ended.
};

}  // namespace cutape::hooks
