#include "injection/hooks/estimation/stream_queue.h"

#include <algorithm>
#include <cmath>

#include "injection/hooks/estimation/fit.h"
#include "injection/hooks/estimation/latencies.h"
#include "injection/hooks/sampling/mark_page.h"

namespace cutape::hooks {
namespace {

/// A launch call, or the recording of an event, that takes longer than this was held up.
constexpr std::int64_t kMaxCall = 25'000;
constexpr std::int64_t kMaxRecord = 12'000;

/// A chain that was not timed counts too, since its lengths are the shares of those that were.
void find_guessed_shares(std::span<Operation* const> run, Lengths& lengths) {
  Operation* unknown = nullptr;  // The latest link of this chain that has never been timed apart.
  for (std::size_t index = 0; index < run.size(); ++index) {
    Operation& each = *run[index];
    if (!each.entry.is_dependent) unknown = nullptr;
    const bool is_link = each.entry.is_dependent || (index + 1 < run.size() && run[index + 1]->entry.is_dependent);
    if (!is_link || !each.entry.is_work() || each.is_sampled || !lengths.in_chain(each.entry).is_guess) continue;
    if (unknown != nullptr) unknown->has_guessed_share = each.has_guessed_share = true;
    unknown = &each;
  }
}

}  // namespace

void StreamQueue::add(Position position, const LogEntry& entry, tape::TimeSpan call, tape::CorrelationId correlation) {
  const tape::Timestamp ready =
      entry.runs_in_call ? std::min(call.start + kCallSetup, call.end) : call.end + kCallToStart;
  operations_.push_back({position, entry, correlation, call, ready});
  if (entry.ends_in_call) awaited(position, call, true);
}

void StreamQueue::add_wait(Position position, tape::TimeSpan call, std::shared_ptr<Milestone> awaited) {
  if (awaited->stream == this || (awaited->stream == nullptr && awaited->time <= call.start)) return;
  operations_.push_back({.position = position, .entry = {}, .call = call, .awaited = std::move(awaited)});
}

std::shared_ptr<Milestone> StreamQueue::milestone() {
  if (operations_.empty()) return std::make_shared<Milestone>(Milestone{nullptr, 0, free_from_});
  Operation& last = operations_.back();
  if (!last.own_end) last.own_end = std::make_shared<Milestone>(Milestone{this, last.position});
  return last.own_end;
}

void StreamQueue::add_mark(std::uint32_t number, Position covers) {
  constexpr std::size_t kMaxMarks = 16 << 10;  // Far more than a stream can queue.
  if (marks_.size() == kMaxMarks) marks_.pop_front();
  marks_.push_back({number, covers});
}

StreamQueue::Operations::const_iterator StreamQueue::first_unconfirmed() const {
  return std::partition_point(operations_.begin(), operations_.end(),
                              [](const Operation& each) { return each.has_ended(); });
}

StreamQueue::Operations::iterator StreamQueue::after(Position position) {
  if (!operations_.empty() && operations_.back().position <= position) return operations_.end();
  return std::partition_point(operations_.begin(), operations_.end(),
                              [&](const Operation& each) { return each.position <= position; });
}

void StreamQueue::bound_end(const Operations::iterator& last, tape::Timestamp time) {
  if (!last->has_ended()) progressed_at_ = std::max(progressed_at_, time);
  for (auto each = std::make_reverse_iterator(last + 1); each != operations_.rend() && each->not_after > time; ++each)
    each->not_after = time;
}

Operation* StreamQueue::ended_by(Position covers, tape::Timestamp time) {
  const auto end = after(covers);
  if (end == operations_.begin() || (end - 1)->not_after <= time) return nullptr;
  bound_end(end - 1, time);
  return &*(end - 1);
}

void StreamQueue::awaited(Position covers, tape::TimeSpan call, bool is_sole) {
  constexpr std::int64_t kMinBlocking = 10'000;  // A shorter call may have found the work done.
  Operation* last = ended_by(covers, call.end);
  if (last == nullptr) return;
  last->is_anchor = true;
  if (!is_sole || call.duration() < kMinBlocking || last->witness == Operation::Witness::kGpu) return;
  last->witness_end(Operation::Witness::kHost, call.end - kEndToReturn, call.duration());
}

void StreamQueue::see_mark(std::uint32_t reached, tape::TimeSpan time) {
  if (!marks_.empty() && marks_ahead(marks_.front().number, reached) <= 0) {
    // One that was missed twice held the stream up, which nothing else may show.
    if (const Mark& slow = marks_.front(); slow.last_missed > slow.first_missed) {
      const auto end = after(slow.covers);
      if (end != operations_.begin() && (end - 1)->witness == Operation::Witness::kNone) {
        (end - 1)->witness_end(Operation::Witness::kHost, slow.last_missed, tape::kEndOfTime);
        (end - 1)->is_anchor = true;
      }
    }
    Position covers = 0;
    for (; !marks_.empty() && marks_ahead(marks_.front().number, reached) <= 0; marks_.pop_front())
      covers = marks_.front().covers;
    ended_by(covers, time.end);
  }
  if (marks_.empty()) return;
  if (marks_.front().first_missed == 0) marks_.front().first_missed = time.start;
  marks_.front().last_missed = time.start;
}

void StreamQueue::see(const StreamCheck& check) {
  if (check.says == StreamCheck::Says::kEnded) ended_by(check.position, check.time);
  if (check.says == StreamCheck::Says::kStarted) {
    // The waits that its launch implied have its position too.
    const auto next = after(check.position);
    if (next - operations_.begin() >= 2 && (next - 1)->position == check.position) bound_end(next - 2, check.time);
  }
  if (check.says == StreamCheck::Says::kBusy) busy_at_ = check.position;
  if (check.says == StreamCheck::Says::kNotEnded) not_ended_ = check.position;
  if (check.says == StreamCheck::Says::kUnknown) busy_at_ = not_ended_ = 0;
}

// An event that had to wait tells when the work before it ended.
void StreamQueue::see_start(const Operations::iterator& first, const Bracket& bracket, tape::Timestamp event) {
  const bool had_to_wait = event - bracket.opened > kEventJitter;
  if (had_to_wait) first->ready = std::max(first->ready, event + kEventToStart);
  if (first == operations_.begin()) return;
  Operation& previous = *(first - 1);
  bound_end(first - 1, event - (had_to_wait ? kEndToEvent : 0));
  previous.is_anchor = true;
  if (had_to_wait && !previous.is_sampled)
    previous.witness_end(Operation::Witness::kGpu, event - kEndToEvent, event - bracket.opened);
}

// For events that cannot be put on the host's clock. They are taken to have been queued.
const Operation* StreamQueue::see_length(const Operations::iterator& first, const Reading& reading) {
  const Bracket& bracket = reading.bracket;
  ended_by(bracket.last, reading.ended.end);
  if (bracket.first != bracket.last || first->entry.runs_in_call || bracket.closed - bracket.opened > kMaxCall)
    return nullptr;
  return take_sample(*first, reading.on_gpu.duration() - kEventToStart - kEndToEvent);
}

// Its first event says nothing of the work before it, nor of the GPU's clock.
const Operation* StreamQueue::see_delayed(const Operations::iterator& work, const Reading& reading) {
  const Bracket& bracket = reading.bracket;
  ended_by(bracket.first - 1, bracket.opened);
  ended_by(bracket.last, reading.ended.end);
  work->ready = std::max(work->ready, bracket.opened - bracket.opening + bracket.delay);
  return bracket.was_queued ? take_sample(*work, reading.on_gpu.duration() - kBiasAfterDelay) : nullptr;
}

const Operation* StreamQueue::take_sample(Operation& work, std::int64_t length) {
  work.length = {static_cast<double>(std::max(length, kMinLength))};
  work.is_sampled = true;
  lengths_.add_sample(work.entry, work.length.mean);
  return &work;
}

const Operation* StreamQueue::see_between(Operation& work, const Bracket& bracket, tape::TimeSpan events) {
  const tape::Timestamp end = events.end - kEndToEvent;
  const tape::Timestamp earliest_start = events.start + kEventToStart;
  if (work.ready <= earliest_start && end > bracket.closed) return take_sample(work, end - work.ready);

  // The events are placed by the return of the first one's call, which may have sent it much sooner.
  const bool may_have_ended = end - std::min(bracket.opening, kMaxRecord) <= bracket.closed;
  const std::int64_t likely = std::max(end - work.ready, kMinLength);
  const std::int64_t at_most = std::max(end - earliest_start, likely);
  work.length = {lengths_.add_rough_sample(
      work.entry, {static_cast<double>(likely), static_cast<double>(at_most), may_have_ended})};
  work.is_sampled = true;
  // So that the fit does not take the time that it ran during its call from the work before it.
  work.ready = std::min<tape::Timestamp>(work.ready, end - std::llround(work.length.mean));
  return &work;
}

const Operation* StreamQueue::see(const Reading& reading, GpuClock& clock) {
  const Bracket& bracket = reading.bracket;
  auto first = after(bracket.first);
  const bool has_first = first != operations_.begin() && (first - 1)->position == bracket.first;
  if (has_first) --first;
  if (bracket.delay > 0) return has_first ? see_delayed(first, reading) : nullptr;
  const bool was_idle =
      has_first && (first == operations_.begin() ? free_from_ : (first - 1)->not_after) <= bracket.opened;
  // The first reading would set the clock as if its stream were idle, which work that was not recorded may belie.
  const auto is_unseen = [](const Operation& each) { return each.entry.effect == Effect::kUnseen; };
  if (!clock.is_set() && has_first && !was_idle && std::any_of(operations_.begin(), first, is_unseen))
    return see_length(first, reading);
  tape::TimeSpan events = clock.place(reading, was_idle);
  if (!has_first) return nullptr;
  // On an idle stream the call's own return is the better clock, unless that was held up.
  if (events.start <= bracket.opened + kEventJitter && bracket.opening <= kMaxRecord)
    events = {bracket.opened, bracket.opened + events.duration()};
  see_start(first, bracket, events.start);

  const auto last = after(bracket.last) - 1;
  const bool runs_in_call = last->entry.runs_in_call;
  const tape::Timestamp end_time = events.end - (runs_in_call ? kEndToReturn : kEndToEvent);
  bound_end(last, end_time);
  last->is_anchor = true;
  // A second event that came late, to a stream that may have been idle, says only that the work had ended.
  const std::int64_t late_by = bracket.closed - std::max(last->call.end, events.start);
  if (late_by > kMaxRecord && events.end - bracket.closed < std::max(kMaxRecord, late_by / kMaxWorkPerWait)) {
    // That belies a later wait, but not a call that had returned by then.
    if (last->not_before > bracket.closed) last->witness_end(Operation::Witness::kNone, 0, 0);
    return nullptr;
  }
  last->witness_end(Operation::Witness::kGpu, end_time, tape::kEndOfTime);
  // A call that loaded code or was held up may have started its work at any time, unless that was still queued.
  const bool is_start_known =
      runs_in_call || events.start >= first->call.end || first->call.end - bracket.opened <= kMaxCall;
  if (!is_start_known) return nullptr;
  if (first != last) {
    for (Operation& each : std::ranges::subrange(first, last + 1)) each.is_in_timed_chain = true;
    first->length = {static_cast<double>(end_time - first->ready)};
    return &*first;
  }

  if (!runs_in_call) return see_between(*first, bracket, events);
  first->ready = std::max(first->ready, bracket.opened + kCallSetup);
  return take_sample(*first, end_time - first->ready);
}

void StreamQueue::settle_until(tape::Timestamp time) {
  const auto end = std::partition_point(operations_.begin(), operations_.end(),
                                        [&](const Operation& each) { return each.not_after <= time; });
  if (end == operations_.begin()) return;
  // The waits that a launch implied have its position, and may have ended while it has not.
  settle_through(end != operations_.end() ? std::min((end - 1)->position, end->position - 1) : (end - 1)->position);
}

void StreamQueue::settle_unconfirmed(tape::Timestamp launched, tape::Timestamp now) {
  Position last = 0;
  for (const Operation& each : operations_) {
    if (each.call.end > launched || (each.awaited && each.awaited->stream != nullptr)) {
      last = std::min(last, each.position - 1);  // Several waits can have one position.
      break;
    }
    last = each.position;
  }
  ended_by(last, now);
  settle_through(last);
}

void StreamQueue::settle_all(tape::Timestamp now) {
  constexpr Position kAll = ~Position{0};
  ended_by(kAll, now);
  settle_through(kAll);
}

void StreamQueue::cancel_unconfirmed(Position covers) {
  for (Operation& each : operations_) {
    if (!each.has_ended() && each.position <= covers) each.entry.effect = Effect::kNone;
  }
}

// Settling another stream may settle the start of this one, so each run is chosen afresh after that.
void StreamQueue::settle_through(Position position) {
  constexpr std::size_t kMaxRun = 1024;
  while (!operations_.empty() && operations_.front().position <= position) {
    std::size_t count = 0;
    const Operation* blocked = nullptr;
    for (const Operation& each : operations_) {
      if (each.position > position || count == kMaxRun) break;
      if (each.awaited && each.awaited->stream != nullptr) blocked = &each;
      ++count;
      if (blocked != nullptr || each.is_anchor) break;
    }
    if (blocked == nullptr) {
      settle_run(count);
      continue;
    }
    const Milestone awaited = *blocked->awaited;
    awaited.stream->ended_by(awaited.position, blocked->not_after);
    awaited.stream->settle_through(awaited.position);
  }
}

void StreamQueue::settle_run(std::size_t count) {
  run_.clear();
  for (auto each = operations_.begin(); run_.size() < count; ++each) {
    if (each->entry.effect == Effect::kUnseen) each->length = Lengths::kUnknown;
    if (each->entry.is_work() && !each->is_sampled)
      each->length = each->is_in_timed_chain ? lengths_.in_chain(each->entry) : lengths_.of(each->entry);
    run_.push_back(&*each);
  }
  find_guessed_shares(run_, lengths_);
  const bool is_measured = fit_operations(run_, free_from_);
  for (const Operation* each : run_) {
    free_from_ = each->span.end;
    if (each->own_end) *each->own_end = {nullptr, 0, free_from_};
    if (!each->entry.is_work()) continue;
    if (each->is_in_timed_chain) lengths_.add_share(each->entry, each->length.mean);
    if (is_measured && each->length.is_guess) lengths_.add_inference(each->entry, each->length.mean);
    emit_(*each);
  }
  operations_.erase(operations_.begin(), operations_.begin() + static_cast<std::ptrdiff_t>(count));
}

bool StreamQueue::is_known_busy() const {
  const auto first = first_unconfirmed();
  if (first == operations_.end()) return false;
  return std::max({busy_at_, not_ended_, marks_.empty() ? 0 : marks_.back().covers}) >= first->position;
}

StreamQueue::Unfinished StreamQueue::unfinished(bool can_read_samples) const {
  // There are over 16 only where no mark could be added. Past these, only launches of another key are listed.
  constexpr std::size_t kMaxAlike = 32;
  constexpr std::size_t kMaxCandidates = 128;
  Unfinished found;
  const auto first = first_unconfirmed();
  if (first == operations_.end()) return found;
  const auto mark = std::ranges::find_if(marks_, [&](const Mark& each) { return each.covers >= first->position; });
  Position limit = mark != marks_.end() ? mark->covers : operations_.back().position;
  if (can_read_samples && not_ended_ >= first->position) limit = std::min(limit, not_ended_);
  for (auto each = first; each != operations_.end(); ++each) {
    if (!each->entry.is_work()) continue;
    const std::uint64_t ahead = found.count++;
    if (each->position > limit || found.candidates.size() == kMaxCandidates) continue;
    const auto is_alike = [&](const Operation* other) { return other->entry.key == each->entry.key; };
    if (ahead >= kMaxAlike && std::ranges::any_of(found.candidates, is_alike)) continue;
    found.candidates.push_back(&*each);
    found.ahead.push_back(ahead);
  }
  return found;
}

}  // namespace cutape::hooks
