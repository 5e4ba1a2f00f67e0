#include "injection/callbacks.h"

#include "injection/own_calls.h"
#include "nvtx/clock.h"

namespace cutape::injection {

Callbacks::Role Callbacks::role_of(std::string_view function) const {
  if (function == "cuProfilerStart") return Role::kProfilerStart;
  if (function == "cuProfilerStop") return Role::kProfilerStop;
  if (function.starts_with("cuGraphInstantiate")) return Role::kInstantiate;
  if (function == "cuGraphExecUpdate") return Role::kUpdate;
  if (!links_.counts_memory) return Role::kNone;
  if (function == "cuMemCreate") return Role::kCreateMemory;
  return function == "cuMemRelease" ? Role::kReleaseMemory : Role::kNone;
}

Callbacks::Callbacks(Links links, const CallTable& calls)
    : call_log_(links.intake.call_log()), links_(std::move(links)), calls_(calls) {
  for (const CallTable::Function& function : calls.functions(tape::Api::kDriver)) {
    Role role = role_of(function.name);
    if (role == Role::kNone && links_.probes != nullptr &&
        links_.probes->needs(static_cast<CUpti_CallbackId>(roles_.size())))
      role = Role::kProbed;
    if (links_.always_times_kernels && function.purpose == tape::Purpose::kLaunch) role = Role::kTimedLaunch;
    roles_.push_back(role);
  }
}

void Callbacks::enable(CUpti_SubscriberHandle subscriber) {
  subscriber_ = subscriber;
  const auto enable = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    links_.cupti.enable_callback(1, subscriber, domain, id);
  };
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  if (links_.probes != nullptr) enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  if (call_log_ != nullptr || links_.probes != nullptr) {
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
  }
  for (const CUpti_CallbackId id : GraphLabels::kCallbacks) enable(CUPTI_CB_DOMAIN_RESOURCE, id);
  for (const CUpti_CallbackId id : MarkerRecords::kCallbacks) enable(CUPTI_CB_DOMAIN_NVTX, id);
  for (CUpti_CallbackId id = 0; id < roles_.size(); ++id) {
    if (roles_[id] != Role::kNone) enable(CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

void Callbacks::follow_every_call(bool on) {
  if (call_log_ == nullptr) return;
  call_log_->set_recording(on);
  for (CUpti_CallbackId id = 1; id < calls_.functions(tape::Api::kRuntime).size(); ++id)
    links_.cupti.enable_callback(on ? 1 : 0, subscriber_, CUPTI_CB_DOMAIN_RUNTIME_API, id);
  for (CUpti_CallbackId id = 1; id < roles_.size(); ++id) {
    // The runtime makes this call before each launch, for a profiler's sake. It would be half of all that are shown.
    if (calls_.function(tape::Api::kDriver, id).name == "cuKernelGetName") continue;
    if (roles_[id] == Role::kNone)
      links_.cupti.enable_callback(on ? 1 : 0, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

void Callbacks::handle(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
    return handle_call(tape::Api::kRuntime, id, *static_cast<const CUpti_CallbackData*>(data));
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) [[likely]] {
    return handle_call(tape::Api::kDriver, id, *static_cast<const CUpti_CallbackData*>(data));
  }
  if (domain == CUPTI_CB_DOMAIN_NVTX) links_.intake.markers().handle(id, *static_cast<const CUpti_NvtxData*>(data));
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) handle_resource(id, *static_cast<const CUpti_ResourceData*>(data));
}

void Callbacks::handle_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (OwnCalls::are_being_made()) return;
  log_call(api, id, call);
  if (api == tape::Api::kDriver && id < roles_.size() && roles_[id] != Role::kNone) handle_driver_call(id, call);
}

void Callbacks::handle_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  play_role(roles_[id], call);
  if (links_.probes != nullptr) links_.probes->handle_call(id, call);
}

// It must not throw: the probes hold locks from a launch's entry until they hear of its exit.
void Callbacks::log_call(tape::Api api, CUpti_CallbackId id, const CUpti_CallbackData& call) try {
  if (call_log_ != nullptr) call_log_->handle_call(api, id, call);
} catch (const std::exception&) {
  links_.outlet.count_loss(tape::LossCause::kOutOfMemory, 1);
}

void Callbacks::record(const std::optional<tape::Sample>& sample) {
  if (!sample) return;
  const tape::Event event = *sample;
  links_.outlet.record({&event, 1});
}

void Callbacks::handle_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (links_.probes != nullptr) links_.probes->handle_resource(id, resource);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) return;
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED || id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    if (call_log_ != nullptr)
      call_log_->handle_module(id, *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor));
    return;
  }
  if (id != CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    if (const auto* graph = static_cast<const CUpti_GraphData*>(resource.resourceDescriptor))
      links_.intake.labels().handle(id, *graph);
    return;
  }
  // A context's records are timed, and its kernels' names valid, only while it lasts.
  links_.intake.flush_urgently();
  if (std::uint32_t context = 0; links_.cupti.get_context_id(resource.context, &context) == CUPTI_SUCCESS) {
    record(links_.intake.memory().end_context(nvtx::monotonic_now(), tape::ContextId{context}));
  }
}

void Callbacks::play_role(Role role, const CUpti_CallbackData& call) {
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  if (role == Role::kTimedLaunch && entering) links_.intake.paused_launches().note_launch(call.correlationId);
  if (role == Role::kUpdate)
    GraphLabels::set_update(entering ? std::optional(tape::CorrelationId{call.correlationId}) : std::nullopt);
  if ((role == Role::kInstantiate || role == Role::kUpdate) && links_.graph_spans != nullptr)
    links_.graph_spans->note_instantiation(call.callbackSite);
  if (entering) return;
  if (role == Role::kProfilerStart || role == Role::kProfilerStop)
    return links_.on_profiler_call(role == Role::kProfilerStart);
  if (call.functionReturnValue == nullptr || *static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS)
    return;
  DeviceMemory& memory = links_.intake.memory();
  if (role == Role::kCreateMemory) {
    const auto& made = *static_cast<const cuMemCreate_params*>(call.functionParams);
    if (made.prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return;
    record(memory.create(nvtx::monotonic_now(), *made.handle, static_cast<tape::DeviceId>(made.prop->location.id),
                         static_cast<std::int64_t>(made.size)));
  }
  if (role == Role::kReleaseMemory)
    record(memory.release(nvtx::monotonic_now(), static_cast<const cuMemRelease_params*>(call.functionParams)->handle));
}

}  // namespace cutape::injection
