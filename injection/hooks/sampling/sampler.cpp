#include "injection/hooks/sampling/sampler.h"

#include "injection/hooks/estimation/latencies.h"
#include "injection/recorder/messages.h"

namespace cutape::hooks {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::uint32_t kLaunchesPerMark = 16;
/// So many of a site's launches are all timed.
constexpr std::uint16_t kFirstLaunches = 3;
constexpr std::int64_t kShortWork = 10'000;
/// A longer pause between launches earns no more samples, so that an idle program saves none up.
constexpr float kMaxInterval = 5e6;
/// What a pair costs beyond the calls that record it: the GPU's time, or the prober's hold on the driver.
constexpr std::int64_t kHiddenCost = 2500;
/// A call that takes longer was held up by something else, as by a full queue.
constexpr std::int64_t kMaxCallCost = 25'000;

bool may_lead(const LogEntry& entry) { return entry.effect == Effect::kKernel || entry.effect == Effect::kGraph; }

bool has_marks(const GpuStream& stream) { return stream.info.context->can_mark && stream.info.cell != nullptr; }

/// Where a mark may have to wait for a chain's end, it is due sooner.
bool is_mark_due(const GpuStream& stream) {
  return stream.unmarked.load(kRelaxed) >= kLaunchesPerMark / (stream.has_dependents.load(kRelaxed) ? 2 : 1);
}

std::int32_t unreached_marks(const GpuStream& stream) {
  return stream.info.cell != nullptr ? marks_ahead(stream.marks, *stream.info.cell) : 0;
}

/// While the GPU has one, the program loses nothing by the host's time.
bool has_backlog(const GpuStream& stream) { return unreached_marks(stream) >= 2; }

/// The chance falls as a site gets older, and quickly where a sample costs the host's time.
bool is_drawn_for_youth(const GpuStream& stream, std::uint16_t launches, float draw) {
  const auto age = static_cast<float>(launches);
  return launches < Site::kMaxCounted && draw * age < 2 && (draw * age * age < 8 || has_backlog(stream));
}

/// Returns 0 if it needs none. On an idle stream, work starts at some moment of its launch call. So the slower its
/// calls are, the longer it must be for that not to matter.
std::int64_t delay_for(const Site& site) {
  const std::int64_t calls = std::int64_t{1000} * site.call_time.load(kRelaxed);
  if (site.weight.load(kRelaxed) >= std::max(kShortWork, 2 * calls)) return 0;
  return calls > kDelay * 3 / 4 ? kLongDelay : kDelay;
}

void note_call_time(Site& site, const Bracket& bracket) {
  if (site.launches.load(kRelaxed) <= 1) return;  // A first call is slower than the rest.
  const bool outlasted_delay = bracket.delay > 0 && !bracket.was_queued;
  const std::int64_t calls = outlasted_delay ? kMaxCallCost : bracket.closed - (bracket.opened - bracket.opening);
  site.call_time.store(static_cast<std::uint8_t>(std::min(calls, kMaxCallCost) / 1000), kRelaxed);
}

/// Whether this work or that before it is a copy to or from the GPU, which runs on another engine than kernels do.
bool may_change_engines(GpuStream& stream, const LogEntry& entry) {
  const bool is_transfer = entry.effect == Effect::kCopy && entry.direction != tape::Direction::kDtoD;
  const bool follows_transfer = stream.follows_transfer.load(kRelaxed);
  stream.follows_transfer.store(is_transfer, kRelaxed);
  return is_transfer || follows_transfer;
}

void take_turn(GpuStream& stream) {
  if (stream.info.kind == StreamKind::kNonBlocking) return;
  std::atomic<std::uint32_t>& shared = stream.info.context->turn;
  std::uint32_t turn = shared.load(kRelaxed);
  if ((turn % 2 == 1) != (stream.info.kind == StreamKind::kLegacy)) shared.store(++turn, kRelaxed);
  stream.turn.store(turn, kRelaxed);
}

/// Whether anything that is added to it now would wait for other streams' work, which its own work does not.
bool is_overtaken(const GpuStream& stream) {
  return stream.info.kind != StreamKind::kNonBlocking &&
         stream.turn.load(kRelaxed) != stream.info.context->turn.load(kRelaxed);
}

/// Null unless there is one that can still be closed.
EventPair* take_open_pair(GpuStream& stream) {
  EventPair* pair = stream.open_pair.exchange(nullptr);
  if (pair == nullptr || !is_overtaken(stream)) return pair;
  stream.info.context->events.give_back(*pair);
  return nullptr;
}

}  // namespace

inline bool Sampler::overlaps_previous(GpuStream& stream, const LogEntry& entry, Site* site) {
  Site* previous = stream.latest_kernel.load(kRelaxed);
  stream.latest_kernel.store(may_lead(entry) ? site : nullptr, kRelaxed);
  const bool follows_wait = stream.follows_wait.load(kRelaxed);
  if (follows_wait) stream.follows_wait.store(false, kRelaxed);
  if (!entry.is_dependent || previous == nullptr) [[likely]] {
    return follows_wait && entry.effect == Effect::kKernel && has_programmatic_events_;
  }
  previous->leads_dependent.store(true, kRelaxed);
  stream.has_dependents.store(true, kRelaxed);
  return true;
}

// Each launch earns its chance: by the time that it takes on the GPU, or if that is less, on the host. So the cost is a
// fixed share of the time, whichever of the two is the bottleneck, and heavy or variable kernels get the most samples.
inline std::optional<Reason> Sampler::choose(const GpuStream& stream, const LogEntry& entry, const Site& site,
                                             std::uint16_t launches, const ThreadPace& pace) {
  const Budget& budget = stream.info.context->budget;
  if (tape::Timestamp until = links_.dense_until.load(kRelaxed); until != 0) [[unlikely]] {
    if (recorder::monotonic_now() < until) return Reason::kDense;
    links_.dense_until.compare_exchange_strong(until, 0);
  }
  const float draw = static_cast<float>(pace.random >> 40) / (1 << 24);
  const float earned =
      std::max(static_cast<float>(site.weight.load(kRelaxed)), pace.interval * tick_length_.load(kRelaxed) / 2);
  const auto is_affordable = [&](Reason reason) { return budget.allows(reason, recorder::monotonic_now()); };
  if (entry.kernel != nullptr && entry.kernel->is_collective && is_affordable(Reason::kCollective))
    return Reason::kCollective;
  if (launches <= kFirstLaunches || is_drawn_for_youth(stream, launches, draw)) {
    const Reason reason = launches <= kFirstLaunches ? Reason::kNew : Reason::kYoung;
    if (is_affordable(reason)) return reason;
  }
  const bool is_drawn = draw * static_cast<float>(budget.usual_cost()) < earned * Budget::kRoutineShare;
  return is_drawn && is_affordable(Reason::kRoutine) ? std::optional(Reason::kRoutine) : std::nullopt;
}

Sampler::Plan Sampler::before_work(GpuStream& stream, LogEntry& entry, ThreadPace& pace) noexcept {
  constexpr float kInertia = 16;
  pace.random = pace.random * 6364136223846793005 + 1442695040888963407;
  const auto since =
      static_cast<float>(static_cast<std::int64_t>(entry.start - std::exchange(pace.latest, entry.start)));
  pace.interval += (std::clamp(since, 0.0F, kMaxInterval / tick_length_.load(kRelaxed)) - pace.interval) / kInertia;
  const std::uint64_t recent_keys = stream.recent_keys.load(kRelaxed);
  stream.recent_keys.store(recent_keys << 16 | entry.key >> 48, kRelaxed);
  entry.site = mix_key(entry.key, recent_keys);
  Site& site = links_.sites.find_or_add(entry.site, pace.random >> 32);
  const std::uint16_t launches = site.count_launch();

  if (entry.is_dependent && !has_dependents_.load(kRelaxed)) has_dependents_.store(true, kRelaxed);
  const bool may_be_overlapped = launches > 1 ? site.leads_dependent.load(kRelaxed) : has_dependents_.load(kRelaxed);
  Plan plan{nullptr, !may_lead(entry) || entry.runs_in_call || !may_be_overlapped, &site};
  const bool changes_engines = may_change_engines(stream, entry);
  const std::optional<Reason> reason = choose(stream, entry, site, launches, pace);
  entry.is_dependent = overlaps_previous(stream, entry, &site);
  if (entry.is_dependent && (reason || stream.open_pair.load(kRelaxed) != nullptr))
    entry.is_dependent = !has_nothing_to_overlap(stream, reason.value_or(Reason::kYoung));
  if (entry.is_dependent) {
    plan.pair = take_open_pair(stream);  // The chain is timed as a whole.
  } else {
    if (stream.open_pair.load(kRelaxed) != nullptr) before_barrier(stream);
    if (!stream.info.context->has_tried_pinning.load(kRelaxed)) pin_marks(*stream.info.context);
    if (reason) {
      // A first launch may load its code, which outlasts any delay, and dense timing is for the timeline, which delays
      // would distort. Work that waits for another engine starts up to 8 µs late, which would count as its own time.
      const bool may_delay = launches > 1 && reason != Reason::kDense && !changes_engines && plan.closes_at_once &&
                             !entry.runs_in_call && has_marks(stream);
      plan.pair = open(stream, *reason, may_delay ? delay_for(site) : 0);
    }
    if (plan.pair == nullptr && is_mark_due(stream)) mark(stream);
  }
  stream.unmarked.fetch_add(1, kRelaxed);
  take_turn(stream);
  return plan;
}

void Sampler::after_work(GpuStream& stream, Plan& plan) noexcept {
  if (!plan.closes_at_once) return;
  if (close(stream, *plan.pair)) return note_call_time(*plan.site, plan.pair->bracket);
  plan.pair = nullptr;
}

void Sampler::after_logging(GpuStream& stream, const Plan& plan, Position position) noexcept {
  EventPair& pair = *plan.pair;
  EventPool& pool = stream.info.context->events;
  // Another thread's launch may have come between the events.
  if (position == 0 || stream.logged != pair.bracket.last) return pool.give_back(pair);
  if (pair.bracket.first == 0) pair.bracket.first = position;
  pair.bracket.last = position;
  if (plan.closes_at_once) return submit(stream, pair);
  if (EventPair* displaced = stream.open_pair.exchange(&pair)) pool.give_back(*displaced);
}

void Sampler::before_unlogged(GpuStream& stream, const LogEntry& entry) noexcept {
  if (!stream.info.context->has_tried_pinning.load(kRelaxed)) pin_marks(*stream.info.context);
  if (overlaps_previous(stream, entry, &unlogged_site_)) {
    if (EventPair* pair = stream.open_pair.exchange(nullptr)) stream.info.context->events.give_back(*pair);
  } else {
    before_barrier(stream);
    mark_tail(stream);
  }
  stream.has_unlogged_work.store(true, kRelaxed);
  take_turn(stream);
}

void Sampler::before_barrier(GpuStream& stream) noexcept {
  if (stream.open_pair.load(kRelaxed) == nullptr) return;
  if (EventPair* pair = take_open_pair(stream); pair != nullptr && close(stream, *pair)) submit(stream, *pair);
}

void Sampler::before_wait_for(GpuStream& stream) noexcept {
  before_barrier(stream);
  // The prober cannot ask after it.
  if (stream.info.kind == StreamKind::kPerThread && !is_overtaken(stream)) mark_tail(stream);
}

void Sampler::before_event(GpuStream& stream) noexcept {
  before_barrier(stream);
  if (stream.info.kind == StreamKind::kPerThread) mark_tail(stream);
  stream.latest_kernel.store(nullptr, kRelaxed);
  take_turn(stream);
}

void Sampler::before_stream_waits(GpuStream& stream) noexcept {
  stream.follows_wait.store(true, kRelaxed);
  take_turn(stream);
  if (EventPair* pair = stream.open_pair.exchange(nullptr)) stream.info.context->events.give_back(*pair);
}

void Sampler::mark_tail(GpuStream& stream) noexcept {
  if (stream.unmarked.load(kRelaxed) > 0) mark(stream);
}

// The driver is asked as well, in case a capture has begun or the context has ended in some way that has no hook.
bool Sampler::may_add_to(const GpuStream& stream) const {
  GpuContext& context = *stream.info.context;
  if (!links_.gate.is_open() || !context.is_usable()) return false;
  unsigned long long serial = 0;
  if (context.serial != 0 && links_.driver.context_serial(context.handle, &serial) && serial != context.serial) {
    links_.registry.end_context(context);
    return false;
  }
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return serial == context.serial && links_.driver.stream_capture_status(stream.info.handle, &status) &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

bool Sampler::is_idle(const GpuStream& stream) const {
  if (unreached_marks(stream) > 0) return false;
  const driver::RelaxedCaptureMode relaxed(links_.driver);
  return static_cast<bool>(links_.driver.query_stream(stream.info.handle));
}

bool Sampler::has_nothing_to_overlap(GpuStream& stream, Reason payer) const {
  if (unreached_marks(stream) > 0) return false;
  const tape::Timestamp began = recorder::monotonic_now();
  if (!stream.info.context->budget.allows(payer, began)) return false;
  const bool answer = may_add_to(stream) && is_idle(stream);
  const tape::Timestamp now = recorder::monotonic_now();
  stream.info.context->budget.charge(payer, now, std::min(now - began, kMaxCallCost));
  // A second event could now say only that the work had ended.
  if (EventPair* pair = answer ? stream.open_pair.exchange(nullptr) : nullptr)
    stream.info.context->events.give_back(*pair);
  return answer;
}

EventPair* Sampler::open(GpuStream& stream, Reason reason, std::int64_t wanted_delay) {
  const driver::LightDriver& driver = links_.driver;
  GpuContext& context = *stream.info.context;
  const tape::Timestamp began = recorder::monotonic_now();
  EventPair* pair = may_add_to(stream) ? context.events.take() : nullptr;
  if (pair == nullptr) return nullptr;
  for (CUevent* event : {&pair->start, &pair->end}) {
    if (*event != nullptr) continue;
    const driver::CurrentContext current(driver, context.handle);
    if (!current || !driver.create_event(event, CU_EVENT_DEFAULT)) *event = nullptr;
  }
  const bool is_delayed = wanted_delay > 0 && is_idle(stream) && delay(stream, wanted_delay);
  if (is_mark_due(stream)) mark(stream);  // Any sooner, it would make an idle stream pass for a busy one.
  const Position previous = stream.logged;
  const tape::Timestamp recording = recorder::monotonic_now();
  if (pair->start == nullptr || pair->end == nullptr || !driver.record_event(pair->start, stream.info.handle)) {
    context.budget.charge(reason, began, kMaxCallCost);
    context.events.give_back(*pair);
    return nullptr;
  }
  const tape::Timestamp now = recorder::monotonic_now();
  *pair = {pair->start,
           pair->end,
           {stream.info.id, 0, previous, now, 0, now - recording, is_delayed ? wanted_delay : 0},
           reason,
           std::min(now - began, kMaxCallCost)};
  return pair;
}

bool Sampler::close(GpuStream& stream, EventPair& pair) const {
  const tape::Timestamp began = recorder::monotonic_now();
  // A pair that is closed at once has just been checked, and any delay now would be taken for the kernel's time.
  const bool is_allowed = pair.bracket.first == 0 ? links_.gate.is_open() : may_add_to(stream);
  if (!is_allowed || !links_.driver.record_event(pair.end, stream.info.handle)) {
    stream.info.context->events.give_back(pair);
    return false;
  }
  pair.bracket.was_queued = pair.bracket.delay > 0 && unreached_marks(stream) > 0;
  pair.bracket.closed = recorder::monotonic_now();
  pair.host_time += std::min(pair.bracket.closed - began, kMaxCallCost);
  return true;
}

void Sampler::submit(GpuStream& stream, EventPair& pair) const {
  constexpr std::size_t kWorthReading = 256;
  GpuContext& context = *stream.info.context;
  const std::int64_t host_time = has_backlog(stream) ? 0 : pair.host_time;
  const std::int64_t cost = kHiddenCost + std::max(host_time, pair.bracket.delay);
  context.budget.charge_sample(pair.reason, pair.bracket.closed, cost);
  if (context.events.submit(pair) % kWorthReading == 0) links_.wake_prober();
}

template <class Write>
driver::Status Sampler::add_mark(GpuStream& stream, const Write& write) {
  const LogEntry entry{
      .covers = links_.log.written(), .value = ++stream.marks, .stream = stream.info.id, .effect = Effect::kMark};
  const driver::Status status =
      write(stream.info.context->page_on_device + stream.info.page->offset_of(*stream.info.cell),
            static_cast<cuuint32_t>(entry.value));
  if (status) {
    stream.unmarked.store(0, kRelaxed);
    links_.log.push(entry);
  } else {
    --stream.marks;
  }
  return status;
}

void Sampler::mark(GpuStream& stream) {
  if (!has_marks(stream) || !may_add_to(stream)) return;
  const driver::Status status = add_mark(stream, [&](CUdeviceptr cell, cuuint32_t value) {
    return links_.driver.write_value(stream.info.handle, cell, value, CU_STREAM_WRITE_VALUE_DEFAULT);
  });
  if (status.code != CUDA_ERROR_NOT_SUPPORTED && status.code != CUDA_ERROR_INVALID_VALUE) return;
  stream.info.context->can_mark = false;
  report_no_marks(status);
}

// Barriers wait for nothing, so they cannot hang the stream, and no other profiler sees them as work.
bool Sampler::delay(GpuStream& stream, std::int64_t length) {
  const auto barriers = static_cast<unsigned>(kBarriersInDelay * length / kDelay);
  return static_cast<bool>(add_mark(stream, [&](CUdeviceptr cell, cuuint32_t value) {
    std::array<CUstreamBatchMemOpParams, kBarriersInDelay * kLongDelay / kDelay + 1> operations{};
    for (CUstreamBatchMemOpParams& each : operations) each.operation = CU_STREAM_MEM_OP_BARRIER;
    auto& write = operations[barriers].writeValue;
    write.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    write.address = cell;
    write.value = value;
    return links_.driver.batch(stream.info.handle, barriers + 1, operations.data(), 0);
  }));
}

// At the context's first launch, so that it cannot have to wait for a kernel.
void Sampler::pin_marks(GpuContext& context) {
  if (!links_.gate.is_open() || context.has_tried_pinning.exchange(true)) return;
  const driver::LightDriver& driver = links_.driver;
  const driver::CurrentContext current(driver, context.handle);
  const driver::RelaxedCaptureMode relaxed(driver);
  if (!current) return;
  driver::Status status = driver.pin(context.page->address(), MarkPage::kBytes, CU_MEMHOSTREGISTER_DEVICEMAP);
  CUdeviceptr address = 0;
  if (status || status.code == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
    status = driver.device_address_of(&address, context.page->address(), 0);
  if (status) {
    context.page_on_device = address;
    context.can_mark = true;
  } else {
    report_no_marks(status);
  }
}

void Sampler::report_no_marks(const driver::Status& cause) noexcept try {
  if (has_reported_marks_.exchange(true)) return;
  recorder::report(links_.sink,
                   {"a hang cannot be narrowed to 16 launches, since streams cannot write progress marks: " +
                    std::string(cause.call) + " returned " + cause.name()});
} catch (const std::exception& error) {
  links_.sink.count_loss(tape::cause_of(error), 1);
}

}  // namespace cutape::hooks
