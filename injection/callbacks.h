#pragma once

#include <functional>
#include <vector>

#include "injection/buffer_intake.h"
#include "injection/graph_spans.h"
#include "injection/probes/dispatch.h"

namespace cutape::injection {

/// Answers CUPTI's callbacks, which come on the program's threads and tell what no record does.
class Callbacks {
 public:
  struct Links {
    const Cupti& cupti;
    nvtx::Outlet& outlet;
    BufferIntake& intake;
    GraphSpans* graph_spans;   ///< Null unless whole graphs are recorded.
    probes::Dispatch* probes;  ///< Null unless the settings look into kernels.
    bool counts_memory;
    bool always_times_kernels;
    /// Told of `cudaProfilerStart` (true) and `cudaProfilerStop`.
    std::function<void(bool start)> on_profiler_call;
  };

  Callbacks(Links links, const CallTable& calls);

  void enable(CUpti_SubscriberHandle subscriber);
  /// Turns on or off those that only `--args` needs.
  void follow_every_call(bool on);
  void handle(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

 private:
  /// Why one of the driver's functions is followed even without `--args`.
  enum class Role : std::uint8_t {
    kNone,
    kProbed,
    kTimedLaunch,
    kProfilerStart,
    kProfilerStop,
    kInstantiate,
    kUpdate,
    kCreateMemory,
    kReleaseMemory
  };

  Role role_of(std::string_view function) const;
  void handle_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call);
  void log_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call);
  [[gnu::noinline]] void handle_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  [[gnu::noinline]] void handle_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void play_role(Role role, const CUpti_CallbackData& call);
  void record(const std::optional<tape::Sample>& sample);

  arguments::CallLog* call_log_;  ///< Null without `--args`.
  std::vector<Role> roles_;       ///< Of the driver's functions, by callback id.
  Links links_;
  const CallTable& calls_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
};

}  // namespace cutape::injection
