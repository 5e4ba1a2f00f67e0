#pragma once

#include <map>
#include <unordered_map>

#include "injection/hooks/estimation/hang_report.h"
#include "injection/hooks/event_batch.h"
#include "injection/hooks/gpu_objects.h"

namespace cutape::hooks {

/// Works out what the GPUs did from the log: it keeps a queue for each stream, and links them by events and by the
/// legacy stream's implicit waits. It never calls the driver.
class GpuTimeline {
 public:
  /// What is known of time, in one round.
  struct Horizon {
    tape::Timestamp now = 0;
    tape::Timestamp read_until = 0;  ///< Work that had ended by then has had its sample read, or never will.
    /// Work that was launched by then and is not known to be running is taken to have ended.
    tape::Timestamp given_up_until = 0;
    tape::Timestamp stalled_since = 0;  ///< A busy stream that has got no further since then is reported.
    bool is_driver_stuck = false;       ///< So a stream that cannot be asked after may be busy.
  };

  GpuTimeline(recorder::EventSink& sink, EventBatch& batch, SiteTable& sites)
      : sink_(sink), batch_(batch), sites_(sites), hangs_(sink) {}

  void add_stream(GpuStream& stream, const StreamInfo& info);
  void end_stream(tape::StreamId id);
  /// Returns what the call acted on.
  tape::Target add(Position position, const LogEntry& entry, tape::TimeSpan call, tape::CorrelationId correlation);
  /// The entries that these speak of must have been added.
  void see(const Reading& reading);
  void see(const StreamCheck& check);
  void read_marks();

  /// Gives their times to the operations that it can, and reports those that may hang. Returns the streams that have
  /// ended, and that it has done with.
  std::vector<GpuStream*> settle(const Horizon& horizon);
  /// The work up to `position` that has not ended never will, and one piece of it is to blame.
  void see_fault(Position position);

 private:
  struct Stream {
    Stream(GpuTimeline& timeline, GpuStream& given, StreamInfo its_info);

    GpuStream& shared;
    StreamInfo info;
    tape::Work place;
    StreamQueue queue;
    Position latest = 0;          ///< Its latest entry.
    Position follows_legacy = 0;  ///< The legacy stream's, when this one last waited for it.
    bool leads_legacy = false;    ///< The legacy stream has yet to wait for its latest.
    bool has_ended = false;
  };
  struct Context {
    GpuClock clock;
    Stream* legacy = nullptr;
    std::vector<Stream*> streams;
    std::vector<Stream*> leading_legacy;
  };

  Stream* find(tape::StreamId id);
  void add_to_stream(Stream& stream, Position position, const LogEntry& entry, tape::TimeSpan call,
                     tape::CorrelationId correlation);
  void add_implicit_waits(Stream& stream, Position position, tape::TimeSpan call);
  void await_streams(tape::ContextId context, bool only_blocking, const LogEntry& wait, tape::TimeSpan call);
  void await_event(const LogEntry& wait, tape::TimeSpan call);
  void emit(const Stream& stream, const Operation& work);
  void count_guesses(const Operation& work);
  void publish_weight(const LogEntry& work, const Length& length);
  bool may_be_busy(const Stream& stream, const Horizon& horizon) const;
  void settle(Stream& stream, const Horizon& horizon);
  void report(const Stream& stream, const Horizon& horizon);
  void remove(Stream& stream);

  recorder::EventSink& sink_;
  EventBatch& batch_;
  SiteTable& sites_;
  HangReport hangs_;
  Lengths lengths_;
  std::map<tape::StreamId, Stream> streams_;
  Stream* latest_found_ = nullptr;
  std::map<tape::ContextId, Context> contexts_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Milestone>> events_;  ///< By handle.
  Position faulted_at_ = 0;
  std::int64_t total_ = 0;    ///< The time of all work.
  std::int64_t guessed_ = 0;  ///< How much of it was shared out by guessing.
  bool has_reported_guesses_ = false;
};

}  // namespace cutape::hooks
