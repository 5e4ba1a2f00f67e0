// The timed stand-in's devices, contexts, code, launches, streams, events and graphs.

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <utility>

#include "tests/stand_in/timed/gpu.h"
#include "tests/stand_in/timed/other_forms.h"

using namespace timed;

namespace {

using Kind = CUstream_st::Last;

CUctx_st& primary = *new CUctx_st;
int primary_holds = 0;
unsigned long long latest_serial = 0;
auto& spare_functions = *new std::vector<CUfunction>;

void shut_down() {
  const Lock lock(gpu().mutex);
  gpu().has_shut_down = true;
  if (std::getenv("STAND_IN_COUNTS") != nullptr)
    std::printf("events %lu marks %lu\n", gpu().events_recorded, gpu().values_written);
}

CUresult end_context(CUcontext context) {
  wait_until(context, [&] { return Lock(gpu().mutex), busy_until(context, nullptr); }());
  const Lock lock(gpu().mutex);
  *context = {};
  return CUDA_SUCCESS;
}

CUevent checked(CUevent event) {
  require(event->serial != 0 && event->serial == event->context->serial, "a destroyed event was used");
  return event;
}

CUresult load(CUmodule* module, std::string_view text, bool is_library) {
  constexpr std::string_view kEntry = ".entry ";
  const Lock lock(gpu().mutex);
  *module = new CUmod_st;
  for (std::size_t at = 0; (at = text.find(kEntry, at)) != std::string_view::npos;) {
    at += kEntry.size();
    if (spare_functions.empty()) spare_functions.push_back(new CUfunc_st);
    *(*module)->functions.emplace_back(spare_functions.back()) = {std::string(text.substr(at, text.find('(', at) - at)),
                                                                  is_library};
    spare_functions.pop_back();
  }
  return CUDA_SUCCESS;
}

CUresult name_of(const char** name, CUfunction function, bool is_of_library) {
  const Lock lock(gpu().mutex);
  if (function->name.empty() || function->is_of_library != is_of_library) return CUDA_ERROR_INVALID_HANDLE;
  *name = function->name.c_str();
  return CUDA_SUCCESS;
}

/// One slow call in three goes on for a while after it has sent its work.
void return_late_at_times(Time by) {
  // NOLINTNEXTLINE(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  static thread_local std::minstd_rand random(7);
  if (random() % 3 == 0) pass_time_until(now() + by);
}

CUresult launch(CUfunction function, unsigned blocks, CUstream stream, void** parameters, bool is_dependent = false) {
  constexpr Time kLazyLoading = 2'000'000;
  if (function == nullptr || blocks == 0) return CUDA_ERROR_INVALID_VALUE;
  require(!function->name.empty(), "an unloaded kernel was launched");
  const bool was_loaded = (Lock(gpu().mutex), std::exchange(function->is_loaded, true));
  // A launch with kilobytes of arguments is slow.
  static const char* const kSlowCall = std::getenv("STAND_IN_SLOW_LAUNCH_NS");
  static const Time kCall = kSlowCall != nullptr ? std::stoll(kSlowCall) : 3300;
  const Queued queued =
      enqueue(stream, {Kind::kKernel, *static_cast<Time*>(parameters[0]), was_loaded ? kCall : kLazyLoading,
                       is_dependent, function->name.starts_with("crash")});
  if (kSlowCall != nullptr) return_late_at_times(10'000);
  // As the real kernel of this name does.
  if (queued.overlaps && function->name == "dependent") ++(*static_cast<unsigned**>(parameters[1]))[1];
  static const bool kBlocks = std::getenv("CUDA_LAUNCH_BLOCKING") != nullptr;
  return kBlocks && queued.end != 0 ? synchronize(stream) : queued.result;
}

CUstream per_thread(CUstream stream) { return stream != nullptr ? stream : CU_STREAM_PER_THREAD; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned /*flags*/) {
  static std::once_flag once;
  std::call_once(once, [] {
    std::atexit(shut_down);
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    if (void* tool = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr)
      reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
  });
  return CUDA_SUCCESS;
}

CUresult cuProfilerStart() { return CUDA_SUCCESS; }
CUresult cuProfilerStop() { return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  return std::snprintf(name, static_cast<std::size_t>(size), "Timed stand-in"), CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice /*device*/) { return *uuid = {{1, 2, 3}}, CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return *bytes = std::size_t{80} << 30, CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  static const auto& known =
      *new std::map<CUdevice_attribute, int>{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
                                             {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
                                             {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
                                             {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048}};
  return *value = known.contains(which) ? known.at(which) : 0, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  const Lock lock(gpu().mutex);
  ++primary_holds;
  if (primary.serial == 0) primary.serial = ++latest_serial;
  return *context = &primary, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  return (Lock(gpu().mutex), --primary_holds) == 0 ? end_context(&primary) : CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxReset(CUdevice /*device*/) { return end_context(&primary); }
CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* /*flags*/, int* is_active) {
  return Lock(gpu().mutex), *is_active = primary.serial != 0 ? 1 : 0, CUDA_SUCCESS;
}
CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice /*device*/) {
  static CUcontext latest = nullptr;
  const Lock lock(gpu().mutex);
  if (latest == nullptr || latest->serial != 0) latest = new CUctx_st;
  latest->serial = ++latest_serial;
  return cuCtxPushCurrent(*context = latest);
}
CUresult cuCtxDestroy(CUcontext context) {
  if (current() == context) contexts().pop_back();
  return end_context(context);
}
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current(), CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { return contexts().push_back(context), CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { return *context = current(), contexts().pop_back(), CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) {
  if (!contexts().empty()) contexts().pop_back();
  return context != nullptr ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) {
  return *device = 0, current() != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxGetId(CUcontext context, unsigned long long* serial) {
  const Lock lock(gpu().mutex);
  require(context == &primary || context->serial != 0, "a destroyed context was used");
  return context->serial != 0 ? (*serial = context->serial, CUDA_SUCCESS) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}
CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }
CUresult cuCtxSynchronize_v2(CUcontext context) {
  if (context == nullptr) context = current();
  return wait_until(context, [&] { return Lock(gpu().mutex), busy_until(context, nullptr); }());
}

CUresult cuModuleLoadData(CUmodule* module, const void* text) {
  return load(module, static_cast<const char*>(text), false);
}
CUresult cuLibraryLoadData(CUlibrary* library, const void* text, CUjit_option* /*unused*/, void** /*unused*/,
                           unsigned /*unused*/, CUlibraryOption* /*unused*/, void** /*unused*/, unsigned /*unused*/) {
  return load(reinterpret_cast<CUmodule*>(library), static_cast<const char*>(text), true);
}
CUresult cuModuleUnload(CUmodule module) {
  const Lock lock(gpu().mutex);
  for (CUfunction function : module->functions) *spare_functions.emplace_back(function) = {};
  delete module;
  return CUDA_SUCCESS;
}
CUresult cuLibraryUnload(CUlibrary library) { return cuModuleUnload(reinterpret_cast<CUmodule>(library)); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const auto found = std::ranges::find(module->functions, name, &CUfunc_st::name);
  return found != module->functions.end() ? (*function = *found, CUDA_SUCCESS) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return cuModuleGetFunction(reinterpret_cast<CUfunction*>(kernel), reinterpret_cast<CUmodule>(library), name);
}
CUresult cuFuncGetName(const char** name, CUfunction function) { return name_of(name, function, false); }
CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  return name_of(name, reinterpret_cast<CUfunction>(kernel), true);
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  return function->is_of_library ? CUDA_ERROR_INVALID_HANDLE
                                 : (*value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 24 : 0, CUDA_SUCCESS);
}
CUresult cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel /*kernel*/, CUdevice /*device*/) {
  return *value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 40 : 0, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned /*x*/,
                        unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/, CUstream stream, void** parameters,
                        void** extra) {
  return extra == nullptr ? launch(function, blocks, stream, parameters) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned /*x*/,
                             unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/, CUstream stream, void** parameters,
                             void** /*extra*/) {
  return launch(function, blocks, per_thread(stream), parameters);
}
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned /*x*/,
                                   unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/, CUstream stream,
                                   void** parameters) {
  return launch(function, blocks, stream, parameters);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** /*extra*/) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return launch(function, config->gridDimX, config->hStream, parameters,
                config->numAttrs > 0 && config->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return Lock(gpu().mutex), *stream = make_stream(current(), flags), CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream stream) { return Lock(gpu().mutex), find_stream(stream)->serial = 0, CUDA_SUCCESS; }
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return Lock(gpu().mutex), *context = find_stream(stream)->context, CUDA_SUCCESS;
}
CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  const Lock lock(gpu().mutex);
  CUstream stream = find_stream(handle);
  *flags = stream->flags;
  return stream->capture != nullptr ? check_captures(true, stream) : CUDA_SUCCESS;
}
CUresult cuStreamSynchronize(CUstream stream) { return synchronize(stream); }
CUresult cuStreamSynchronize_ptsz(CUstream stream) { return synchronize(per_thread(stream)); }
CUresult cuStreamQuery(CUstream handle) {
  const Lock lock(gpu().mutex);
  require(!gpu().has_shut_down, "a stream was asked after while the driver shut down");
  CUstream stream = find_stream(handle);
  const CUresult refusal = check_captures(true, stream);
  return refusal != CUDA_SUCCESS ? refusal : status_at(stream->context, busy_until(stream->context, stream));
}
CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  const Lock lock(gpu().mutex);
  CUstream stream = find_stream(handle);
  if (checked(event)->capture != nullptr) stream->capture = event->capture;
  if (event->capture == nullptr) stream->free_at = std::max(stream->free_at, event->time);
  return CUDA_SUCCESS;
}
CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
  const Queued queued = enqueue(stream, {Kind::kOther, 0, 900});
  if (queued.end != 0)
    write_at(queued.end, reinterpret_cast<std::uint32_t*>(address), value);  // NOLINT(performance-no-int-to-ptr)
  return Lock(gpu().mutex), ++gpu().values_written, queued.result;
}
/// Only barriers, and then one write.
CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations, unsigned /*flags*/) {
  const auto& write = operations[count - 1].writeValue;
  require(write.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32, "a batch did not end with a write");
  const Queued queued = enqueue(stream, {Kind::kBarriers, Time{650} * (count - 1), 1300});
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (queued.end != 0) write_at(queued.end, reinterpret_cast<std::uint32_t*>(write.address), write.value);
  return Lock(gpu().mutex), ++gpu().values_written, queued.result;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return Lock(gpu().mutex), *event = new CUevent_st{current(), current()->serial}, CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent event) { return Lock(gpu().mutex), checked(event)->serial = 0, CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream handle) {
  // A call that is made only now and then finds none of its code in the caches.
  static const bool kIsSlow = std::getenv("STAND_IN_SLOW_EVENTS") != nullptr;
  const Queued queued = enqueue(handle, {Kind::kEvent, 0, kIsSlow ? 3500 : 900});
  if (kIsSlow) return_late_at_times(2000);
  const Lock lock(gpu().mutex);
  if (queued.result != CUDA_SUCCESS) return queued.result;
  CUstream stream = find_stream(handle);
  require(checked(event)->context == stream->context, "an event was recorded in another context");
  ++gpu().events_recorded;
  event->time = queued.end;
  event->capture = stream->capture;
  return CUDA_SUCCESS;
}
CUresult cuEventQuery(CUevent event) {
  const Lock lock(gpu().mutex);
  require(checked(event)->capture == nullptr && !gpu().has_shut_down, "an event was asked after that cannot be");
  const CUresult refusal = check_captures(true);
  return refusal != CUDA_SUCCESS ? refusal : status_at(event->context, event->time);
}
CUresult cuEventSynchronize(CUevent event) { return wait_until(checked(event)->context, event->time); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  constexpr double kDrift = 1.00002;
  const Lock lock(gpu().mutex);
  *milliseconds = static_cast<float>(static_cast<double>(checked(end)->time - checked(start)->time) / 1e6 * kDrift);
  return cuEventQuery(start->time > end->time ? start : end);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return std::swap(*mode, capture_mode()), CUDA_SUCCESS;
}
CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  const Lock lock(gpu().mutex);
  CUstream stream = find_stream(handle);
  if (stream->capture != nullptr || stream == stream->context->legacy) return CUDA_ERROR_INVALID_VALUE;
  stream->capture = gpu().captures.emplace_back(new Capture{mode, std::this_thread::get_id(), stream});
  return CUDA_SUCCESS;
}
CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const Lock lock(gpu().mutex);
  CUstream stream = find_stream(handle);
  *status = stream->capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  const bool is_implicit =
      stream == stream->context->legacy &&
      std::ranges::any_of(gpu().captures, [](const Capture* each) { return each->origin->flags == 0; });
  return is_implicit ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}
CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  const Lock lock(gpu().mutex);
  const Capture* capture = find_stream(handle)->capture;
  if (capture == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  for (CUstream each : capture->origin->context->streams)
    each->capture = each->capture != capture ? each->capture : nullptr;
  std::erase(gpu().captures, capture);
  *graph = new CUgraph_st{capture->nodes, capture->length};
  return capture->is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* /*nodes*/, std::size_t* count) {
  return *count = graph->nodes, CUDA_SUCCESS;
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return *executable = reinterpret_cast<CUgraphExec>(graph), CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return enqueue(stream, {Kind::kOther, reinterpret_cast<CUgraph>(graph)->length, 5000}).result;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
