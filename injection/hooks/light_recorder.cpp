#include "injection/hooks/light_recorder.h"

#include <fmt/format.h>

#include <cstdlib>

#include "injection/recorder/messages.h"

namespace cutape::hooks {
namespace {

using recorder::Worker;

/// The driver can hold the prober up for as long as a hang lasts.
constexpr std::chrono::milliseconds kProberTimeout{250};

tape::Setup light_setup() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return {.whole_graphs = true, .visible_devices = visible != nullptr ? visible : "", .light = true};
}

}  // namespace

LightRecorder::LightRecorder(recorder::Host& host, const preload::DriverHooks& hooks, LightState& state)
    : host_(host),
      sink_(host.sink()),
      hooks_(hooks),
      are_hooks_checked_(hooks.were_reached()),
      driver_{driver::Driver::of_this_process()},
      setup_(light_setup()),
      devices_(driver_, host),
      registry_(driver_, sink_, devices_, gate_),
      log_([this] { reading_.wake(); }),
      sampler_({driver_, sink_, gate_, registry_, log_, sites_, state.dense_until, [this] { probing_.wake(); }}),
      interceptor_({host, sink_, driver_, state.is_paused, gate_, devices_, registry_, log_, sampler_,
                    [this] { probing_.await_round(Worker::Clock::now() + kProberTimeout); },
                    [this](bool start) { handle_profiler_call(start); }}),
      prober_(driver_, gate_, registry_),
      reader_({sink_, gate_, registry_, log_, sites_, sampler_, prober_, host.settings().detail.waits}),
      reading_("cutape hooks", [this] { read(); }),
      probing_("cutape prober", [this] { probe(); }) {
  sink_.declare(setup_);
  if (driver_.library && !driver_.function_name)
    recorder::report(sink_, {"kernels have no names: this driver cannot tell them to --light",
                             "upgrade it to that of CUDA 12.3 or later, or record without --light"});
}

void LightRecorder::probe() noexcept try {
  Interceptor::exempt_this_thread();
  prober_.round(is_probe_urgent_.exchange(false));
  check_hooks();
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
}

void LightRecorder::read() noexcept try {
  Interceptor::exempt_this_thread();
  reader_.round(is_all_due_.exchange(false));
  // Work is held until the prober has made a round, so a program that launches fast needs more of those.
  if (log_.written() - probed_at_ < CallLog::kSize / 8) return;
  probed_at_ = log_.written();
  probing_.wake();
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
}

void LightRecorder::probe_now(Deadline deadline) noexcept {
  const Deadline now = Worker::Clock::now();
  is_probe_urgent_ = true;
  probing_.await_round(std::min(now + kProberTimeout, now + (deadline - now) / 2));
}

bool LightRecorder::flush(Deadline deadline) noexcept {
  probe_now(deadline);
  is_all_due_ = true;
  return reading_.await_round(deadline);
}

void LightRecorder::check_hooks() {
  for (std::size_t function = 0; function < reported_missed_.size(); ++function) {
    if (reported_missed_[function] || !hooks_.was_missed(function)) continue;
    reported_missed_[function] = true;
    recorder::report(sink_,
                     {fmt::format("calls of {} may be missing: the program has a form of it that --light does not know",
                                  preload::kHookedFunctions[function].name()),
                      "upgrade cutape, or record without --light"});
  }
  if (are_hooks_checked_) return;
  const bool is_active = has_active_gpu();
  are_hooks_checked_ = is_active || interceptor_.has_had_calls();
  if (is_active && !interceptor_.has_had_calls())
    recorder::report(
        sink_, {"GPU work is missing: the program reaches the driver past the hooks of --light, as with RTLD_DEEPBIND",
                "record without --light"});
}

bool LightRecorder::has_active_gpu() {
  bool found = false;
  const auto look = [&] {
    int count = 0;
    driver_.device_count(&count);
    for (CUdevice device = 0; device < count; ++device) {
      unsigned flags = 0;
      int is_active = 0;
      found |= driver_.primary_context_state(device, &flags, &is_active) && is_active != 0;
    }
  };
  gate_.pass([&] { return !interceptor_.has_had_calls(); }, look);
  return found;
}

void LightRecorder::handle_profiler_call(bool start) noexcept try {
  if (host_.settings().profiler_api) return host_.set_recording(start);
  if (!start || has_ignored_profiler_.exchange(true)) return;
  tape::Setup setup = setup_;
  setup.ignored_profiler_start = true;
  sink_.declare(std::move(setup));
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
}

}  // namespace cutape::hooks
