#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "driver/driver.h"
#include "injection/cupti/callbacks/driver_callbacks.h"
#include "injection/cupti/callbacks/own_calls.h"
#include "injection/recorder/messages.h"

namespace cutape::cupti {

/// Keeps the records of copies between GPUs on, except while the process sees one GPU and has no way to another. While
/// they are on, each node of a graph takes 150 ns longer to launch, even if the graph has no copy.
class PeerCopies {
 public:
  /// What a late start did not see may have been such a call.
  PeerCopies(const Cupti& cupti, const driver::Driver& driver, recorder::EventSink& sink)
      : cupti_(cupti), driver_(driver), sink_(sink), may_reach_further_(cupti.is_late) {}

  void listen(DriverCallbacks& callbacks) {
    callbacks.listen(may_reach_another_gpu, [this](const DriverCall& /*call*/) { change(may_reach_further_, true); });
  }
  void note_driver_started() {
    const OwnCalls own;
    int count = 0;
    change(sees_one_gpu_, driver_.device_count(&count) && count == 1);
  }
  void note_new_context() {
    if (has_context_.exchange(true)) change(may_reach_further_, true);
  }
  void set_recording(bool on) { change(is_recording_, on); }

 private:
  /// These are all the ways to another GPU's memory that need no second context. A function that is newer than cutape
  /// may be one more.
  static bool may_reach_another_gpu(const CallTable::Function& function) {
    constexpr std::array kWords{"Peer",      "Ipc",     "Import",       "Pool",        "MemCreate",
                                "Multicast", "Managed", "MemAllocNode", "GraphAddNode"};
    return function.is_new ||
           std::ranges::any_of(kWords, [&](const char* word) { return function.name.find(word) != std::string::npos; });
  }

  void change(bool& condition, bool value) {
    const std::scoped_lock lock(mutex_);
    condition = value;
    const bool needed = is_recording_ && (!sees_one_gpu_ || may_reach_further_);
    if (std::exchange(are_on_, needed) == needed) return;
    const CUptiResult result = (needed ? cupti_.enable : cupti_.disable)(CUPTI_ACTIVITY_KIND_MEMCPY2);
    if (needed && result != CUPTI_SUCCESS && !std::exchange(has_reported_, true))
      recorder::report(sink_,
                       {"copies between GPUs are missing: CUPTI refused them (" + cupti_.describe(result) + ")"});
  }

  const Cupti& cupti_;
  const driver::Driver& driver_;
  recorder::EventSink& sink_;
  std::atomic<bool> has_context_ = false;
  std::mutex mutex_;
  bool sees_one_gpu_ = false;
  bool may_reach_further_;
  bool is_recording_ = false;
  bool are_on_ = false;
  bool has_reported_ = false;
};

}  // namespace cutape::cupti
