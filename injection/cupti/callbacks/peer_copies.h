#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "injection/cupti/callbacks/driver_callbacks.h"
#include "injection/recorder/messages.h"

namespace cutape::cupti {

/// Turns on the records of copies between GPUs once the process could make one. While they are on, each node of a graph
/// takes 150 ns longer to launch, even if the graph has no copy.
class PeerCopies {
 public:
  /// What a late start did not see may have been such a call.
  PeerCopies(const Cupti& cupti, recorder::EventSink& sink)
      : cupti_(cupti), sink_(sink), are_possible_(cupti.is_late) {}

  void listen(DriverCallbacks& callbacks) {
    callbacks.listen(may_reach_another_gpu, [this](const DriverCall& /*call*/) { change(are_possible_, true); });
  }
  void note_new_context() {
    if (has_context_.exchange(true)) change(are_possible_, true);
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
    const bool needed = are_possible_ && is_recording_;
    if (std::exchange(are_on_, needed) == needed) return;
    const CUptiResult result = (needed ? cupti_.enable : cupti_.disable)(CUPTI_ACTIVITY_KIND_MEMCPY2);
    if (needed && result != CUPTI_SUCCESS && !std::exchange(has_reported_, true))
      recorder::report(sink_,
                       {"copies between GPUs are missing: CUPTI refused them (" + cupti_.describe(result) + ")"});
  }

  const Cupti& cupti_;
  recorder::EventSink& sink_;
  std::atomic<bool> has_context_ = false;
  std::mutex mutex_;
  bool are_possible_;
  bool is_recording_ = false;
  bool are_on_ = false;
  bool has_reported_ = false;
};

}  // namespace cutape::cupti
