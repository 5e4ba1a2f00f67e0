#include "injection/cupti/activity/activity_kinds.h"

#include <fmt/format.h>

#include "base/text/quoting.h"
#include "driver/driver.h"
#include "injection/cupti/activity/record_layouts.h"

namespace cutape::cupti {
namespace {

Error refusal(const Cupti& cupti, CUptiResult result) {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED || result == CUPTI_ERROR_MAX_LIMIT_REACHED) {
    return {"another profiler in this process is using CUPTI", "run without it, or without cutape"};
  }
  const bool mismatch = result == CUPTI_ERROR_NOT_INITIALIZED || result == CUPTI_ERROR_NOT_COMPATIBLE ||
                        result == CUPTI_ERROR_INVALID_DEVICE;
  return {fmt::format("{} {} ({})", printable(cupti.path), mismatch ? "does not suit this driver or GPU" : "refused",
                      cupti.describe(result)),
          "set CUTAPE_CUPTI to a libcupti that knows this GPU and is no newer than the CUDA version in nvidia-smi"};
}

CUpti_ActivityKind kernel_kind(const settings::Settings& settings) {
  // CONCURRENT_KERNEL times a kernel by patching it, and then every count of its instructions is 0.
  const bool serial = settings.serialize_kernels || settings.source == settings::Source::kCounts;
  return serial ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
}

std::vector<CUpti_ActivityKind> kinds_for(const Cupti& cupti, const settings::Settings& settings) {
  std::vector<CUpti_ActivityKind> kinds = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
  if (!always_times_kernels(settings)) kinds.insert(kinds.begin(), kernel_kind(settings));
  if (records_whole_apis(cupti, settings))
    kinds.insert(kinds.end(), {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER});
  return kinds;
}

/// Those that add detail, and that a recording can do without.
std::vector<CUpti_ActivityKind> optional_kinds(const Cupti& cupti, const settings::Settings& settings) {
  std::vector<CUpti_ActivityKind> kinds;
  if (settings.detail.overhead) kinds.push_back(CUPTI_ACTIVITY_KIND_OVERHEAD);
  if (!settings.detail.waits || settings.api_records() == settings::ApiDetail::kNone) return kinds;
  kinds.push_back(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
  // CUDA 12.8 and 12.9 time each event on the GPU, which NVIDIA says can make one stream wait for another.
  if (cupti.version < 26 || cupti.version >= 130000) kinds.push_back(CUPTI_ACTIVITY_KIND_CUDA_EVENT);
  return kinds;
}

void switch_lean_calls(const std::vector<CallTable::Function>& functions, Cupti::EnableCall enable, bool on,
                       const settings::Settings& settings) {
  for (std::uint32_t id = 0; id < functions.size(); ++id) {
    // CUPTI refuses the calls that are newer than the driver, which the program cannot make either.
    if (is_lean(functions[id], settings)) enable(id, on ? 1 : 0);
  }
}

/// A context gives records of single calls only if some call was on when it was made. So one of each API is on for
/// good, which no program on Linux can make. To turn a whole API on instead makes CUPTI handle every call from then on.
void allow_calls_to_start_later(const Cupti& cupti) {
  cupti.enable_runtime_call(CUPTI_RUNTIME_TRACE_CBID_cudaD3D9GetDevice_v3020, 1);
  cupti.enable_driver_call(CUPTI_DRIVER_TRACE_CBID_cuD3D9GetDevice, 1);
}

/// After a late start, the whole of each API is on. The call that tests for a takeover stays so.
void turn_off_other_calls(const CallTable& calls, tape::Api api, Cupti::EnableCall enable,
                          const settings::Settings& settings) {
  for (const CallTable::Function& function : calls.functions(api)) {
    const bool is_test_call = api == tape::Api::kDriver && function.id == CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount;
    if (!function.name.empty() && !is_lean(function, settings) && !is_test_call) enable(function.id, 0);
  }
}

bool can_choose_calls(const Cupti& cupti, const settings::Settings& settings) {
  return settings.api_records() == settings::ApiDetail::kLean && cupti.enable_runtime_call != nullptr &&
         cupti.enable_driver_call != nullptr;
}

/// Devices and contexts get their records when they are made. Those that exist already must be asked for.
CUptiResult enable_with_existing(const Cupti& cupti, CUpti_ActivityKind kind) {
  int count = 0;
  const bool driver_has_started = cupti.is_late && driver::Driver::of_this_process().device_count(&count);
  if (driver_has_started && cupti.enable_and_dump != nullptr && cupti.enable_and_dump(kind) == CUPTI_SUCCESS)
    return CUPTI_SUCCESS;
  return cupti.enable(kind);
}

}  // namespace

bool chooses_calls(const Cupti& cupti, const settings::Settings& settings) {
  return can_choose_calls(cupti, settings) && !cupti.is_late;
}

bool records_whole_apis(const Cupti& cupti, const settings::Settings& settings) {
  return settings.api_records() != settings::ApiDetail::kNone && !chooses_calls(cupti, settings);
}

Result<CUpti_SubscriberHandle> attach(const Cupti& cupti, const settings::Settings& settings,
                                      CUpti_CallbackFunc on_callback, CUpti_BuffersCallbackRequestFunc on_request,
                                      CUpti_BuffersCallbackCompleteFunc on_complete) {
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult result = cupti.subscribe(&subscriber, on_callback, nullptr);
  if (result != CUPTI_SUCCESS) return refusal(cupti, result);

  std::uint8_t yes = 1;
  std::size_t size = sizeof yes;
  cupti.set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &yes);
  // A GPU's memory cannot be read after a fault, so the times that are to outlast one must be written to the host's.
  // And to fetch them from the GPU while a kernel that is being counted is launched makes CUPTI deadlock.
  if (settings.pinpoint_faults || settings.source == settings::Source::kCounts)
    cupti.set_attribute(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, &size, &yes);
  result = cupti.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (result == CUPTI_SUCCESS) result = cupti.register_callbacks(on_request, on_complete);
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT}) {
    if (result == CUPTI_SUCCESS) result = enable_with_existing(cupti, kind);
  }
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_MARKER, CUPTI_ACTIVITY_KIND_MARKER_DATA, CUPTI_ACTIVITY_KIND_NAME}) {
    if (result == CUPTI_SUCCESS) result = cupti.enable(kind);
  }
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_MEMORY2, CUPTI_ACTIVITY_KIND_MEMORY_POOL}) {
    if (result == CUPTI_SUCCESS && settings.detail.memory) result = cupti.enable(kind);
  }
  if (result == CUPTI_SUCCESS && cupti.version >= layout::kGreenContextVersion)
    cupti.enable(static_cast<CUpti_ActivityKind>(layout::kGreenContextKind));
  if (result == CUPTI_SUCCESS && always_times_kernels(settings)) result = cupti.enable(kernel_kind(settings));
  if (result == CUPTI_SUCCESS && chooses_calls(cupti, settings)) allow_calls_to_start_later(cupti);
  if (result == CUPTI_SUCCESS) return subscriber;
  cupti.unsubscribe(subscriber);
  return refusal(cupti, result);
}

Result<> switch_activity(const Cupti& cupti, const CallTable& calls, const settings::Settings& settings, bool on) {
  for (const CUpti_ActivityKind kind : kinds_for(cupti, settings)) {
    const CUptiResult result = (on ? cupti.enable : cupti.disable)(kind);
    if (result != CUPTI_SUCCESS && on) return refusal(cupti, result);
  }
  for (const CUpti_ActivityKind kind : optional_kinds(cupti, settings)) (on ? cupti.enable : cupti.disable)(kind);
  if (chooses_calls(cupti, settings)) {
    switch_lean_calls(calls.functions(tape::Api::kRuntime), cupti.enable_runtime_call, on, settings);
    switch_lean_calls(calls.functions(tape::Api::kDriver), cupti.enable_driver_call, on, settings);
  } else if (on && can_choose_calls(cupti, settings)) {
    turn_off_other_calls(calls, tape::Api::kRuntime, cupti.enable_runtime_call, settings);
    turn_off_other_calls(calls, tape::Api::kDriver, cupti.enable_driver_call, settings);
  }
  return Done{};
}

}  // namespace cutape::cupti
