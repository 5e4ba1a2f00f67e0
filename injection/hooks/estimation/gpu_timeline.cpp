#include "injection/hooks/estimation/gpu_timeline.h"

#include <cmath>

#include "injection/recorder/clock.h"
#include "injection/recorder/messages.h"

namespace cutape::hooks {
namespace {

tape::Target::Action action_of(Effect effect) {
  using enum tape::Target::Action;
  switch (effect) {
    case Effect::kRecordEvent:
      return kRecordEventOnStream;
    case Effect::kMakeStreamWait:
      return kMakeStreamAwaitEvent;
    case Effect::kAwaitStream:
      return kAwaitStream;
    case Effect::kAwaitEvent:
      return kAwaitEvent;
    case Effect::kAwaitContext:
      return kAwaitContext;
    default:
      return kUnknown;
  }
}

}  // namespace

GpuTimeline::Stream::Stream(GpuTimeline& timeline, GpuStream& given, StreamInfo its_info)
    : shared(given),
      info(std::move(its_info)),
      place{{}, static_cast<tape::DeviceId>(info.context->device), info.context->id, info.id},
      queue(timeline.lengths_, [&timeline, this](const Operation& work) { timeline.emit(*this, work); }) {}

void GpuTimeline::add_stream(GpuStream& stream, const StreamInfo& info) {
  Stream& added = streams_.try_emplace(info.id, *this, stream, info).first->second;
  Context& context = contexts_[info.context->id];
  context.streams.push_back(&added);
  if (info.kind == StreamKind::kLegacy) context.legacy = &added;
}

void GpuTimeline::end_stream(tape::StreamId id) {
  if (Stream* stream = find(id)) stream->has_ended = true;
  see(StreamCheck{.stream = id, .says = StreamCheck::Says::kUnknown});
}

GpuTimeline::Stream* GpuTimeline::find(tape::StreamId id) {
  if (latest_found_ != nullptr && latest_found_->info.id == id) return latest_found_;
  const auto found = streams_.find(id);
  return found != streams_.end() ? latest_found_ = &found->second : nullptr;
}

tape::Target GpuTimeline::add(Position position, const LogEntry& entry, tape::TimeSpan call,
                              tape::CorrelationId correlation) {
  Stream* stream = entry.effect != Effect::kNone ? find(entry.stream) : nullptr;
  tape::Target target{action_of(entry.effect), stream != nullptr ? stream->place.context : tape::ContextId{},
                      entry.stream};
  if (entry.effect == Effect::kAwaitContext) {
    target.context = static_cast<tape::ContextId>(entry.value);
    await_streams(target.context, false, entry, call);
  } else if (entry.effect == Effect::kAwaitEvent) {
    await_event(entry, call);
  } else if (entry.effect == Effect::kForgetEvent) {
    events_.erase(entry.value);
  } else if (stream != nullptr) {
    add_to_stream(*stream, position, entry, call, correlation);
  }
  if (entry.effect != Effect::kAwaitContext) target.event = static_cast<std::uint32_t>(entry.value >> 3);
  return target.action != tape::Target::Action::kUnknown ? target : tape::Target{};
}

void GpuTimeline::add_to_stream(Stream& stream, Position position, const LogEntry& entry, tape::TimeSpan call,
                                tape::CorrelationId correlation) {
  constexpr std::size_t kMaxEvents = 64 << 10;
  StreamQueue& queue = stream.queue;
  if (entry.effect == Effect::kMark) return queue.add_mark(static_cast<std::uint32_t>(entry.value), entry.covers);
  if (entry.effect == Effect::kAwaitStream) {
    if (stream.info.kind == StreamKind::kLegacy) return await_streams(stream.place.context, true, entry, call);
    return queue.awaited(entry.covers, call, true);
  }
  add_implicit_waits(stream, position, call);
  if (entry.effect == Effect::kRecordEvent) {
    if (events_.size() >= kMaxEvents) events_.clear();
    events_[entry.value] = queue.milestone();
  } else if (entry.effect != Effect::kMakeStreamWait) {
    queue.add(position, entry, call, correlation);
  } else if (const auto recorded = events_.find(entry.value); recorded != events_.end()) {
    queue.add_wait(position, call, recorded->second);
  } else {
    queue.add(position, {.effect = Effect::kUnseen}, call, {});
  }
}

// The legacy stream waits for every blocking stream, and each of those for it.
void GpuTimeline::add_implicit_waits(Stream& stream, Position position, tape::TimeSpan call) {
  stream.latest = position;
  if (stream.info.kind == StreamKind::kNonBlocking) return;
  Context& context = contexts_[stream.place.context];
  if (&stream == context.legacy) {
    for (Stream* each : context.leading_legacy) {
      stream.queue.add_wait(position, call, each->queue.milestone());
      each->leads_legacy = false;
    }
    return context.leading_legacy.clear();
  }
  if (!std::exchange(stream.leads_legacy, true)) context.leading_legacy.push_back(&stream);
  if (context.legacy != nullptr &&
      std::exchange(stream.follows_legacy, context.legacy->latest) != context.legacy->latest)
    stream.queue.add_wait(position, call, context.legacy->queue.milestone());
}

void GpuTimeline::await_streams(tape::ContextId context, bool only_blocking, const LogEntry& wait,
                                tape::TimeSpan call) {
  const auto found = contexts_.find(context);
  if (found == contexts_.end()) return;
  const auto is_awaited = [&](const Stream* each) {
    return (!only_blocking || each->info.kind != StreamKind::kNonBlocking) && each->queue.has_unconfirmed(wait.covers);
  };
  const bool is_sole = std::ranges::count_if(found->second.streams, is_awaited) == 1;
  for (Stream* each : found->second.streams) {
    if (is_awaited(each)) each->queue.awaited(wait.covers, call, is_sole);
  }
}

// Another thread may have recorded the event again during the wait.
void GpuTimeline::await_event(const LogEntry& wait, tape::TimeSpan call) {
  const auto recorded = events_.find(wait.value);
  if (recorded == events_.end()) return;
  const Milestone& place = *recorded->second;
  if (place.stream != nullptr && place.position <= wait.covers) place.stream->awaited(place.position, call, true);
}

void GpuTimeline::see(const Reading& reading) {
  Stream* stream = find(reading.bracket.stream);
  if (stream == nullptr) return;
  if (const Operation* timed = stream->queue.see(reading, contexts_[stream->place.context].clock))
    publish_weight(timed->entry, timed->is_in_timed_chain ? timed->length : lengths_.of(timed->entry));
}

void GpuTimeline::see(const StreamCheck& check) {
  if (Stream* stream = find(check.stream)) stream->queue.see(check);
}

void GpuTimeline::read_marks() {
  for (auto& [id, stream] : streams_) {
    if (stream.info.cell == nullptr) continue;
    const tape::Timestamp before = recorder::monotonic_now();
    const std::uint32_t reached = *stream.info.cell;
    stream.queue.see_mark(reached, {before, recorder::monotonic_now()});
  }
}

void GpuTimeline::publish_weight(const LogEntry& work, const Length& length) {
  Site* site = sites_.find(work.site);
  if (site == nullptr) return;
  const double weight = length.mean + (length.is_guess ? length.mean : 2 * std::sqrt(length.variance));
  site->weight.store(static_cast<std::uint32_t>(std::min(weight, 1e9)), std::memory_order_relaxed);
}

void GpuTimeline::count_guesses(const Operation& work) {
  constexpr std::int64_t kWorthSaying = 200'000'000;
  total_ += work.span.duration();
  if (!work.has_guessed_share) return;
  guessed_ += work.span.duration();
  if (guessed_ < std::max(kWorthSaying, total_ / 5) || std::exchange(has_reported_guesses_, true)) return;
  recorder::report(sink_, {"many kernels' times are guesses: they run in chains of dependent launches, which --light "
                           "times only as a whole",
                           "the times of steps are right; to compare kernels, record without --light"});
}

void GpuTimeline::emit(const Stream& stream, const Operation& work) {
  count_guesses(work);
  if (work.length.is_guess && !work.is_in_timed_chain) publish_weight(work.entry, lengths_.of(work.entry));
  tape::Work place = stream.place;
  place.span = work.span;
  place.correlation = work.correlation;
  place.timing = work.is_sampled ? tape::Timing::kSampled : tape::Timing::kEstimated;
  batch_.add_work(work.entry, place);
}

std::vector<GpuStream*> GpuTimeline::settle(const Horizon& horizon) {
  // One stream's work can let another's go.
  for (bool has_settled = true; std::exchange(has_settled, false);) {
    for (auto& [id, stream] : streams_) {
      const std::size_t before = stream.queue.size();
      settle(stream, horizon);
      has_settled |= stream.queue.size() != before;
    }
  }
  std::vector<GpuStream*> retired;
  for (auto each = streams_.begin(); each != streams_.end();) {
    Stream& stream = each->second;
    report(stream, horizon);
    if (stream.has_ended && stream.queue.is_empty()) {
      retired.push_back(&stream.shared);
      remove(stream);
      each = streams_.erase(each);
    } else {
      ++each;
    }
  }
  return retired;
}

bool GpuTimeline::may_be_busy(const Stream& stream, const Horizon& horizon) const {
  return stream.queue.is_known_busy() || horizon.is_driver_stuck || stream.queue.has_unconfirmed(faulted_at_);
}

void GpuTimeline::settle(Stream& stream, const Horizon& horizon) {
  constexpr std::size_t kMaxOperations = 32 << 10;  // Far more than a stream can queue.
  StreamQueue& queue = stream.queue;
  if (queue.is_empty()) return;
  // Once a context has gone, nothing more can be learnt. After a fault, what had not ended never ran.
  if (const tape::Timestamp gone = stream.info.context->ended_at; gone != 0 && gone < horizon.read_until) {
    queue.cancel_unconfirmed(faulted_at_);
    return queue.settle_all(gone);
  }
  queue.settle_until(queue.size() > kMaxOperations ? horizon.now : horizon.read_until);
  if (queue.size() > kMaxOperations) queue.settle_all(horizon.now);
  if (!may_be_busy(stream, horizon)) queue.settle_unconfirmed(horizon.given_up_until, horizon.now);
}

void GpuTimeline::report(const Stream& stream, const Horizon& horizon) {
  const StreamQueue& queue = stream.queue;
  StreamQueue::Unfinished unfinished;
  if (may_be_busy(stream, horizon) && queue.progressed_at() <= horizon.stalled_since)
    unfinished = queue.unfinished(faulted_at_ == 0 && !horizon.is_driver_stuck);
  if (!unfinished.candidates.empty() && unfinished.candidates.front()->call.end > horizon.stalled_since)
    unfinished = {};
  hangs_.update(stream.place, unfinished);
}

void GpuTimeline::remove(Stream& stream) {
  Context& context = contexts_[stream.place.context];
  std::erase(context.streams, &stream);
  std::erase(context.leading_legacy, &stream);
  if (context.legacy == &stream) context.legacy = nullptr;
  if (context.streams.empty()) contexts_.erase(stream.place.context);
  latest_found_ = nullptr;
}

void GpuTimeline::see_fault(Position position) {
  faulted_at_ = position;
  std::vector<const Operation*> candidates;
  for (auto& [id, stream] : streams_) {
    const std::vector<const Operation*> own = stream.queue.unfinished(false).candidates;
    candidates.insert(candidates.end(), own.begin(), own.end());
  }
  hangs_.name_suspects(std::move(candidates));
}

}  // namespace cutape::hooks
