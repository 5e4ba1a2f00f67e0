#pragma once

#include <functional>

#include "injection/hooks/call_log.h"
#include "injection/hooks/registry.h"

namespace cutape::hooks {

/// What one thread keeps for its choice of samples.
struct ThreadPace {
  tape::Ticks latest;  ///< Of its launches.
  float interval;      ///< The usual time between them, in ticks.
  std::uint64_t random;
};

/// Adds cutape's own work to the program's streams, on the program's threads: a pair of events around some launches,
/// and a progress mark before every sixteenth.
///
/// Nothing is added while any stream is being captured, nor between a kernel and a dependent launch, whose overlap that
/// would end. Whether one follows is known only when it comes. So marks go before a launch and not after it, and the
/// second event of a kernel that has led such a launch waits for the stream's next call. So does a new kernel's, once
/// the process has made any such launch. A dependent launch that finds its stream idle has nothing to overlap, and is
/// timed like any other.
///
/// On an idle stream a second event cannot come sooner than the host records it, which is too late for short work. So
/// the stream is first kept busy for long enough to queue the work and both events.
class Sampler {
 public:
  struct Links {
    const driver::LightDriver& driver;
    recorder::EventSink& sink;
    DriverGate& gate;
    Registry& registry;
    CallLog& log;
    SiteTable& sites;
    std::atomic<tape::Timestamp>& dense_until;  ///< Every launch is timed until then. It is 0 once that has passed.
    std::function<void()> wake_prober;
  };

  /// What is to be done when a launch returns.
  struct Plan {
    EventPair* pair = nullptr;
    bool closes_at_once = false;
    Site* site = nullptr;
  };

  explicit Sampler(Links links) : links_(std::move(links)) {}

  void set_tick_length(double nanoseconds) { tick_length_ = static_cast<float>(nanoseconds); }
  /// The program has used an event that a kernel triggers before its end. A launch after any wait may now overlap.
  void note_programmatic_events() { has_programmatic_events_ = true; }

  /// These three go around the driver's call, in this order. `position` is 0 if it failed, or was not logged.
  Plan before_work(GpuStream& stream, LogEntry& entry, ThreadPace& pace) noexcept;
  void after_work(GpuStream& stream, Plan& plan) noexcept;
  void after_logging(GpuStream& stream, const Plan& plan, Position position) noexcept;

  /// Before work that is not logged. The work before it gets a mark, as nothing else could tell when that has ended.
  void before_unlogged(GpuStream& stream, const LogEntry& entry) noexcept;
  /// Before a call that ends any overlap on the stream.
  void before_barrier(GpuStream& stream) noexcept;
  /// The same, for one by which the program waits for the stream's work.
  void before_wait_for(GpuStream& stream) noexcept;
  /// Before the program records an event, by which it may wait later.
  void before_event(GpuStream& stream) noexcept;
  /// Before a call that holds the stream up, which must not be timed with the kernel before it.
  void before_stream_waits(GpuStream& stream) noexcept;
  /// Marks the stream's latest work, if it has no mark.
  void mark_tail(GpuStream& stream) noexcept;

 private:
  bool overlaps_previous(GpuStream& stream, const LogEntry& entry, Site* site);
  std::optional<Reason> choose(const GpuStream& stream, const LogEntry& entry, const Site& site, std::uint16_t launches,
                               const ThreadPace& pace);
  bool may_add_to(const GpuStream& stream) const;
  /// It may answer no without asking. `may_add_to` must hold.
  bool is_idle(const GpuStream& stream) const;
  bool has_nothing_to_overlap(GpuStream& stream, Reason payer) const;
  /// Delays an idle stream by `wanted_delay`, unless that is 0. Also adds a mark, if one is due.
  EventPair* open(GpuStream& stream, Reason reason, std::int64_t wanted_delay);
  /// Gives the pair back if it cannot.
  bool close(GpuStream& stream, EventPair& pair) const;
  void submit(GpuStream& stream, EventPair& pair) const;
  void mark(GpuStream& stream);
  /// A mark that takes the GPU `length` to reach, which is at most `kLongDelay`. Returns whether it was added.
  bool delay(GpuStream& stream, std::int64_t length);
  /// `write` adds the mark's value to the stream, to be written at an address.
  template <class Write>
  driver::Status add_mark(GpuStream& stream, const Write& write);
  void pin_marks(GpuContext& context);
  void report_no_marks(const driver::Status& cause) noexcept;

  Links links_;
  std::atomic<float> tick_length_ = 1;
  std::atomic<bool> has_dependents_ = false;
  std::atomic<bool> has_programmatic_events_ = false;
  std::atomic<bool> has_reported_marks_ = false;
  Site unlogged_site_;
};

}  // namespace cutape::hooks
