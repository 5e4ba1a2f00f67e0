#pragma once

#include "injection/cupti/callbacks/call_table.h"
#include "injection/cupti/cupti.h"
#include "settings/settings.h"

namespace cutape::cupti {

/// Whether calls are turned on one by one.
bool chooses_calls(const Cupti& cupti, const settings::Settings& settings);

/// Whether each API is turned on as a whole: because that was asked for, because CUPTI is too old to choose, or because
/// a context that it did not see being made takes no single calls.
bool records_whole_apis(const Cupti& cupti, const settings::Settings& settings);

/// Whether the records of kernels stay on during a pause. `PausedLaunches` says why.
inline bool always_times_kernels(const settings::Settings& settings) {
  return settings.source != settings::Source::kNone || settings.serialize_kernels;
}

/// Subscribes, which keeps other clients from taking the buffers in silence, and says where buffers come from and go.
/// They must be given zeroed. Turns on the records that cost nothing, and that a pause must not miss: devices,
/// contexts, NVTX that comes through CUPTI, and allocations.
Result<CUpti_SubscriberHandle> attach(const Cupti& cupti, const settings::Settings& settings,
                                      CUpti_CallbackFunc on_callback, CUpti_BuffersCallbackRequestFunc on_request,
                                      CUpti_BuffersCallbackCompleteFunc on_complete);

/// Turns on or off the records of calls and of GPU work that `settings` ask for. CUPTI counts how often a call has been
/// turned on, so the two must alternate. Copies between GPUs are left to `PeerCopies`.
Result<> switch_activity(const Cupti& cupti, const CallTable& calls, const settings::Settings& settings, bool on);

}  // namespace cutape::cupti
