#include "injection/cupti/callbacks/callbacks.h"

#include <fmt/format.h>

#include "base/text/quoting.h"
#include "driver/faults.h"
#include "injection/cupti/activity/activity_kinds.h"
#include "injection/cupti/callbacks/own_calls.h"
#include "injection/recorder/clock.h"

namespace cutape::cupti {

Callbacks::Callbacks(Links links, const CallTable& calls)
    : call_log_(links.intake.call_log()),
      driver_calls_(links.cupti, calls, links.sink),
      links_(std::move(links)),
      calls_(calls),
      host_functions_(links_.cupti, links_.driver, links_.sink),
      serial_graphs_(links_.cupti) {
  const settings::Settings& settings = links_.settings;
  ProgramState& state = links_.state;
  driver_calls_.listen(DriverCallbacks::named({"cuProfilerStart", "cuProfilerStop"}), [this](const DriverCall& call) {
    if (!call.entering()) links_.on_profiler_call(call.function.name == "cuProfilerStart");
  });
  driver_calls_.listen(DriverCallbacks::named({"cuMemAllocManaged"}), [this](const DriverCall& call) {
    const CUptiResult status = links_.state.migrations.status();
    if (call.succeeded() && status != CUPTI_SUCCESS && !migration_failure_reported_.exchange(true))
      links_.state.notify({"migrations of managed memory are missing: CUPTI cannot record them here (" +
                           links_.cupti.describe(status) + ")"});
  });
  if (always_times_kernels(settings)) {
    driver_calls_.listen([](const CallTable::Function& function) { return function.purpose == tape::Purpose::kLaunch; },
                         [&state](const DriverCall& call) {
                           if (call.entering()) state.paused_launches.note_launch(call.data.correlationId);
                         });
  }
  state.stacks.listen(driver_calls_);
  state.names.listen(driver_calls_);
  if (settings.detail.memory) state.memory.listen(driver_calls_);
  state.blocks.listen(driver_calls_);
  host_functions_.listen(driver_calls_);
  peer_copies_.listen(driver_calls_);
  listen_to_graphs();
  listen_to_queries();
  // So that the wait at a block's end and the count of GPUs are known to be cutape's own, even with no stacks.
  driver_calls_.listen(DriverCallbacks::named({"cuCtxSynchronize", "cuDeviceGetCount"}),
                       [](const DriverCall& /*call*/) {});
  if (links_.probes != nullptr) listen_to_probes();
  // Concurrent timing would spoil the counts.
  if (settings.serialize_kernels && settings.source == settings::Source::kNone) serial_graphs_.listen(driver_calls_);
}

void Callbacks::listen_to_graphs() {
  links_.state.labels.listen(driver_calls_);
  if (links_.settings.graphs == settings::Graphs::kNodes) return;
  if (links_.settings.graphs == settings::Graphs::kSampled) listen_to_sampled_graphs();
  driver_calls_.listen(
      [](const CallTable::Function& function) {
        return function.name.starts_with("cuGraphInstantiate") || function.name == "cuGraphExecUpdate";
      },
      [this](const DriverCall& call) { links_.graph_spans.note_instantiation(call.data.callbackSite); });
}

void Callbacks::listen_to_sampled_graphs() {
  links_.state.twins.listen(driver_calls_);
  driver_calls_.listen(DriverCallbacks::named({"cuGraphLaunch"}), [this](const DriverCall& call) {
    static constinit thread_local bool is_sampled = false;
    if (call.entering()) is_sampled = is_recording_ && graph_sampler_.samples_launch(call.parameters<CUgraphExec>());
    if (is_sampled) links_.graph_spans.note_sampled_launch(call.data.callbackSite);
    links_.state.twins.see_launch(call, is_sampled);
  });
  driver_calls_.listen(changes_executable_graph, [this](const DriverCall& call) {
    if (call.entering()) graph_sampler_.forget(call.parameters<CUgraphExec>());
  });
}

// A program may poll without end, so these get no records: behind a hung kernel they would fill the memory.
void Callbacks::listen_to_queries() {
  if (links_.settings.api != settings::ApiDetail::kLean || links_.settings.args) return;
  driver_calls_.listen(DriverCallbacks::named({"cuEventQuery", "cuStreamQuery"}), [this](const DriverCall& call) {
    if (driver::is_fault(call.result())) links_.intake.note_fault(call.function.name, call.result());
  });
}

void Callbacks::listen_to_probes() {
  driver_calls_.listen([this](const CallTable::Function& function) { return links_.probes->needs(function.id); },
                       [this](const DriverCall& call) { links_.probes->handle_call(call.id, call.data); });
  // So that `handle_call` hears of each of the probes' own calls that has a record.
  driver_calls_.listen(
      [this](const CallTable::Function& function) {
        return is_lean(function, links_.settings) && function.purpose != tape::Purpose::kLaunch;
      },
      [](const DriverCall& /*call*/) {});
}

void Callbacks::enable(CUpti_SubscriberHandle subscriber) {
  subscriber_ = subscriber;
  const auto enable = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    links_.cupti.enable_callback(1, subscriber, domain, id);
  };
  enable(layout::kStateDomain, layout::kFatalError);
  for (const CUpti_CallbackId id : {CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                                    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_MODULE_LOADED})
    enable(CUPTI_CB_DOMAIN_RESOURCE, id);
  if (call_log_ != nullptr || links_.probes != nullptr)
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
  for (const CUpti_CallbackId id : GraphLabels::kCallbacks) enable(CUPTI_CB_DOMAIN_RESOURCE, id);
  for (const CUpti_CallbackId id : MarkerRecords::kCallbacks) enable(CUPTI_CB_DOMAIN_NVTX, id);
  driver_calls_.start(subscriber);
}

void Callbacks::set_recording(bool on) {
  is_recording_ = on;
  peer_copies_.set_recording(on);
  host_functions_.set_recording(on);
  links_.state.stacks.set_recording(on && (links_.settings.args || links_.settings.api != settings::ApiDetail::kNone));
  if (call_log_ == nullptr) return;
  call_log_->set_recording(on);
  for (CUpti_CallbackId id = 1; id < calls_.functions(tape::Api::kRuntime).size(); ++id)
    links_.cupti.enable_callback(on ? 1 : 0, subscriber_, CUPTI_CB_DOMAIN_RUNTIME_API, id);
  driver_calls_.enable_the_rest(on);
}

void Callbacks::handle(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
    return handle_call(tape::Api::kRuntime, id, *static_cast<const CUpti_CallbackData*>(data));
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) [[likely]] {
    return handle_call(tape::Api::kDriver, id, *static_cast<const CUpti_CallbackData*>(data));
  }
  handle_other(domain, id, data);
}

void Callbacks::handle_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (OwnCalls::are_being_made()) return note_own_call(api, id, call);
  if (api == tape::Api::kDriver && driver_calls_.is_heard(id)) return handle_driver_call(id, call);
  log_call(api, id, call);
}

void Callbacks::note_own_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call) const {
  if (call.callbackSite != CUPTI_API_ENTER || api != tape::Api::kDriver) return;
  links_.state.own_work.add(tape::CorrelationId{call.correlationId}, id,
                            calls_.function(api, id).purpose == tape::Purpose::kCopy);
}

void Callbacks::handle_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_EXIT) DriverCall::restore_parameters();
  log_call(tape::Api::kDriver, id, call);
  driver_calls_.dispatch(id, call);
}

// It must not throw: the probes hold locks from a launch's entry until they hear of its exit.
void Callbacks::log_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call) try {
  if (call_log_ != nullptr) call_log_->handle_call(api, id, call);
} catch (const std::exception& error) {
  links_.sink.count_loss(tape::cause_of(error), 1);
}

void Callbacks::handle_other(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_NVTX) links_.intake.markers().handle(id, *static_cast<const CUpti_NvtxData*>(data));
  // This one has no data.
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
    peer_copies_.note_driver_started();
    return links_.state.migrations.enable();
  }
  if (data == nullptr) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) handle_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  if (domain == layout::kStateDomain && id == layout::kFatalError) {
    const auto& [result, message] = *static_cast<const layout::StateNotification*>(data);
    links_.on_fatal_error(fmt::format("CUPTI shut itself down after an error ({}{}{})", links_.cupti.describe(result),
                                      message != nullptr ? ": " : "", printable(message != nullptr ? message : "")));
  }
}

void Callbacks::handle_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (links_.probes != nullptr) links_.probes->handle_resource(id, resource);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    peer_copies_.note_new_context();
    return links_.state.migrations.enable();
  }
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return end_context(resource.context);
  if (resource.resourceDescriptor == nullptr) return;
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED || id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && module.pCubin != nullptr)
      links_.state.device_launches.note_module({module.pCubin, module.cubinSize});
    if (call_log_ != nullptr) call_log_->handle_module(id, module);
    return;
  }
  links_.state.labels.handle(id, *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor));
}

void Callbacks::end_context(CUcontext context) {
  links_.state.names.note_unloading();
  links_.state.twins.end_context(context);
  if (std::uint32_t id = 0; links_.cupti.get_context_id(context, &id) == CUPTI_SUCCESS) {
    links_.state.memory.add(recorder::monotonic_now(), MemoryLedger::ContextEnd{tape::ContextId{id}});
    links_.state.blocks.end_context(tape::ContextId{id});
  }
  // A context's records are timed, and its kernels' names valid, only while it lasts.
  links_.intake.flush_urgently();
}

}  // namespace cutape::cupti
