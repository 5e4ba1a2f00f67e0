#pragma once

#include <functional>

#include "injection/cupti/activity/buffer_intake.h"
#include "injection/cupti/callbacks/graph_sampler.h"
#include "injection/cupti/callbacks/graph_spans.h"
#include "injection/cupti/callbacks/host_functions.h"
#include "injection/cupti/callbacks/peer_copies.h"
#include "injection/cupti/callbacks/serial_graphs.h"
#include "injection/cupti/probes/dispatch.h"

namespace cutape::cupti {

/// Answers CUPTI's callbacks, which come on the program's threads and tell what no record does.
class Callbacks {
 public:
  struct Links {
    const Cupti& cupti;
    const driver::Driver& driver;
    const settings::Settings& settings;
    recorder::EventSink& sink;
    ProgramState& state;
    BufferIntake& intake;
    GraphSpans& graph_spans;
    probes::Dispatch* probes;  ///< Null unless the settings look into kernels.
    /// Called for `cudaProfilerStart` (true) and `cudaProfilerStop`.
    std::function<void(bool start)> on_profiler_call;
    /// Called when CUPTI has shut itself down.
    std::function<void(const std::string& cause)> on_fatal_error;
  };

  Callbacks(Links links, const CallTable& calls);

  void enable(CUpti_SubscriberHandle subscriber);
  void set_recording(bool on);
  void handle(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

 private:
  void listen_to_graphs();
  void listen_to_sampled_graphs();
  void listen_to_probes();
  void listen_to_queries();
  void handle_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call);
  [[gnu::noinline]] void note_own_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call) const;
  void log_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call);
  [[gnu::noinline]] void handle_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  [[gnu::noinline]] void handle_other(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void handle_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void end_context(CUcontext context);

  arguments::CallLog* call_log_;  ///< Null without `--args`.
  DriverCallbacks driver_calls_;
  Links links_;
  const CallTable& calls_;
  HostFunctions host_functions_;
  SerialGraphs serial_graphs_;
  PeerCopies peer_copies_{links_.cupti, links_.driver, links_.sink};
  GraphSampler graph_sampler_{links_.settings.graph_period};
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<bool> is_recording_ = false;
  std::atomic<bool> migration_failure_reported_ = false;
};

}  // namespace cutape::cupti
