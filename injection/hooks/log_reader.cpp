#include "injection/hooks/log_reader.h"

#include "driver/driver.h"
#include "driver/faults.h"
#include "injection/preload/driver/hooked_functions.h"
#include "injection/recorder/this_process.h"

namespace cutape::hooks {
namespace {

/// The tape is to have all that ended a second before a kill. These leave time for the rounds of three threads.
constexpr std::int64_t kMaxWaitForProber = 450'000'000;
constexpr std::int64_t kMinStall = 200'000'000;

constexpr auto kCallNames = [] {
  std::array<std::string_view, preload::kHookedFunctions.size()> names;
  for (std::size_t index = 0; index < names.size(); ++index) names[index] = preload::kHookedFunctions[index].name();
  return names;
}();

}  // namespace

LogReader::LogReader(Links links) : links_(links), batch_(links.sink), timeline_(links.sink, batch_, links.sites) {
  ticks_.add(clock_.sample());
  links_.sampler.set_tick_length(ticks_.nanoseconds_per_tick());
}

// Whatever is taken before the log's end is read speaks only of entries up to that, and the streams of those entries
// are among the ones that are taken after it.
void LogReader::round(bool is_last) {
  constexpr std::int64_t kLookForThreadsEvery = 1'000'000'000;
  if (const tape::Timestamp now = recorder::monotonic_now(); now - looked_for_threads_ > kLookForThreadsEvery) {
    looked_for_threads_ = now;
    links_.registry.end_streams_of_gone_threads();
  }
  links_.prober.take_findings(findings_);
  for (const tape::StreamId id : links_.registry.take_ended()) ended_.push_back(id);
  const Position last = links_.log.written();
  for (const auto& [stream, info] : links_.registry.take_new()) timeline_.add_stream(*stream, info);
  ticks_.add(clock_.sample());
  links_.sampler.set_tick_length(ticks_.nanoseconds_per_tick());

  const Position read =
      links_.log.read(last, [this](const LogEntry& entry, Position position) { read_entry(entry, position); });
  apply_findings(read);
  timeline_.read_marks();
  if (std::exchange(are_suspects_due_, false)) timeline_.see_fault(read);
  if (read == last) {
    for (const tape::StreamId id : std::exchange(ended_, {})) timeline_.end_stream(id);
  }
  // A thread that is halfway through an entry holds back those after it, and so the samples of those.
  if (read == last || is_last) {
    for (GpuStream* stream : timeline_.settle(horizon(is_last))) links_.registry.retire(*stream);
  }
  batch_.send();
}

void LogReader::read_entry(const LogEntry& entry, Position position) {
  constexpr std::size_t kMaxKnownThreads = 4096;
  const tape::TimeSpan span =
      entry.start != 0 ? tape::TimeSpan{ticks_.time_at(entry.start), ticks_.time_at(std::max(entry.start, entry.end))}
                       : tape::TimeSpan{};
  if (entry.is_call && ++correlation_ == 0) ++correlation_;
  const tape::CorrelationId correlation{entry.is_call ? correlation_ : 0};
  const tape::Target target = timeline_.add(position, entry, span, correlation);
  const std::string_view name = kCallNames[entry.function];
  if (entry.result != 0 && driver::is_fault(entry.result)) note_fault(entry.result, name, span.end, true);
  if (!entry.is_call) return;

  if (std::exchange(latest_thread_, entry.thread) != entry.thread) {
    if (known_threads_.size() >= kMaxKnownThreads) known_threads_.clear();
    if (known_threads_.insert(entry.thread).second) recorder::declare_system_name(links_.sink, entry.thread);
  }
  batch_.add({span,
              entry.thread,
              correlation,
              tape::Api::kDriver,
              entry.purpose,
              0,
              name,
              error_name(entry.result),
              links_.names_targets ? target : tape::Target{},
              {},
              entry.stack});
}

std::string_view LogReader::error_name(std::uint32_t result) {
  if (result == 0) return {};
  std::string& name = error_names_[result];
  if (name.empty()) name = driver::error_name(result);
  return name;
}

void LogReader::note_fault(std::uint32_t result, std::string_view call, tape::Timestamp time, bool is_programs) {
  if (has_programs_fault_ || (has_fault_ && !is_programs)) return;
  are_suspects_due_ |= !std::exchange(has_fault_, true);
  has_programs_fault_ = is_programs;
  links_.sink.declare(tape::Fault{time, std::string(error_name(result)), std::string(call)});
}

void LogReader::apply_findings(Position read) {
  std::erase_if(findings_.readings, [&](const Reading& reading) {
    if (reading.bracket.last <= read) timeline_.see(reading);
    return reading.bracket.last <= read;
  });
  std::erase_if(findings_.checks, [&](const StreamCheck& check) {
    if (check.position <= read) timeline_.see(check);
    return check.position <= read;
  });
  if (findings_.fault != 0) note_fault(findings_.fault, "a check of cutape's own", findings_.tried_until, false);
}

GpuTimeline::Horizon LogReader::horizon(bool is_last) const {
  const tape::Timestamp now = recorder::monotonic_now();
  const tape::Timestamp call_began = links_.gate.call_began();
  const std::int64_t stuck_for = call_began != 0 ? now - call_began : 0;
  if (is_last) return {now, now, now, now, stuck_for > kMinStall / 2};
  return {now, std::max(findings_.read_until, now - kMaxWaitForProber), findings_.tried_until - kMaxWaitForProber,
          now - kMinStall, stuck_for > kMaxWaitForProber};
}

}  // namespace cutape::hooks
