// A libcuda.so.1 for tests on machines with no GPU, chosen with LD_LIBRARY_PATH. Its one GPU's memory is the host's, at
// addresses of its own. It loads real cubins, compiles PTX with the real ptxas, runs the twins in kernels.cpp, and
// makes the callbacks that the real one does. It is for one thread at a time. A second device has a context, and no
// more. $STAND_IN_SIGNAL_IN names a kernel whose launch is interrupted by SIGUSR1. While the file that
// $STAND_IN_TAKEN names has any bytes, an address that is asked for is refused, and the file loses one.

#include <cupti.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <list>
#include <set>
#include <utility>

#include "base/files/whole_file.h"
#include "driver/cubin.h"
#include "driver/image.h"
#include "tests/programs/fake_cuda.h"
#include "tests/stand_in/kernels.h"

namespace {

using cutape::stand_in::Module;
using cutape::stand_in::Twin;
using Clock = std::chrono::steady_clock;

constexpr unsigned kArchitecture = 90;
constexpr std::size_t kPage = 2 << 20;

struct Function {
  Module* module;
  std::string name;
  Twin twin;
};

struct State {
  std::set<CUcontext> contexts;
  CUcontext stream_owner = nullptr;  ///< There is one stream.
  CUcontext last_used = nullptr;
  bool faulted = false;
  bool in_graph = false;
  bool graph_broken = false;
  std::uint32_t calls = 0;
  std::uint64_t next_address = 0x5000'0000'0000 + (static_cast<std::uint64_t>(::getpid()) << 22);
  std::list<Module> modules;
  std::list<Function> functions;
  std::list<Clock::time_point> events;
};

State& state = *new State;

template <class Pointer>
Pointer pointer(std::uint64_t address) {
  return reinterpret_cast<Pointer>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUcontext context_of(CUdevice device) { return pointer<CUcontext>(static_cast<std::uint64_t>(device) + 1); }

thread_local CUcontext current = context_of(0);
thread_local bool in_callback = false;

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const bool was_in_one = std::exchange(in_callback, true);
  fake_cuda::stand_in<void, CUpti_CallbackDomain, CUpti_CallbackId, const void*>("standInCallBack")(domain, id, data);
  in_callback = was_in_one;
}

void notify_resource(CUpti_CallbackId id, const Module* module = nullptr, CUcontext context = current) {
  CUpti_ModuleResourceData about{};
  if (module != nullptr) about = {module->id, module->cubin.size(), module->cubin.data()};
  const CUpti_ResourceData resource{context, {}, &about};
  call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &resource);
}

CUresult with_callbacks(CUpti_CallbackId id, const auto& parameters, const auto& work, const char* kernel = nullptr) {
  CUpti_CallbackData call{CUPTI_API_ENTER, "", &parameters, nullptr, kernel, current, 1, nullptr, ++state.calls};
  call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  CUresult result = work();
  call.callbackSite = CUPTI_API_EXIT;
  call.functionReturnValue = &result;
  call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  return result;
}

template <class Value>
CUresult give(Value* place, std::type_identity_t<Value> value) {
  *place = value;
  return CUDA_SUCCESS;
}

/// What waits for the GPU spoils a graph that is being captured, and CUPTI does not support it inside a callback.
CUresult wait() {
  if (in_callback) return CUDA_ERROR_NOT_PERMITTED;
  state.graph_broken |= state.in_graph;
  if (state.in_graph) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return state.faulted ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult load(CUmodule* handle, const void* code, const char* ptx = "") {
  const std::string_view image = cutape::driver::image_at(code);
  const bool is_cubin = cutape::driver::Cubin::read(image).has_value();
  Module module{++state.calls,
                is_cubin ? std::string(image) : cutape::driver::cubin_in(image, "add", kArchitecture).value_or(""),
                {},
                {}};
  const std::optional<cutape::driver::Cubin> cubin = cutape::driver::Cubin::read(module.cubin);
  if (!cubin) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  module.ptx = ptx;
  for (const auto& symbol : cubin->symbols) {
    if (symbol.kind == cutape::driver::Cubin::Symbol::Kind::kVariable)
      module.variables[std::string(symbol.name)].resize(symbol.size);
  }
  notify_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &state.modules.emplace_back(module));
  return give(handle, reinterpret_cast<CUmodule>(&state.modules.back()));
}

CUresult run(CUfunction handle, unsigned blocks, unsigned threads, CUstream stream, void** arguments) {
  const Function& function = *reinterpret_cast<Function*>(handle);
  if (threads > 1024) return CUDA_ERROR_INVALID_VALUE;
  if (state.in_graph) return CUDA_SUCCESS;
  if (const char* name = std::getenv("STAND_IN_SIGNAL_IN"); name != nullptr && function.name == name)
    std::raise(SIGUSR1);
  state.last_used = stream != nullptr ? state.stream_owner : current;
  state.faulted |= !function.twin.run(*function.module, arguments, blocks * threads);
  fake_cuda::launch();
  fake_cuda::stand_in<void, const char*, std::size_t, const char*>("standInMeasure")(
      function.module->cubin.data(), function.module->cubin.size(), function.name.c_str());
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter,
// readability-inconsistent-declaration-parameter-name)

extern "C" {

CUresult cuInit(unsigned) {
  fake_cuda::init();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  fake_cuda::stand_in<void, CUpti_CallbackId>("standInCallDriver")(CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount);
  const char* visible = std::getenv("STAND_IN_GPU_COUNT");
  return give(count, visible != nullptr ? std::atoi(visible) : 1);
}

CUresult cuDeviceGetName(char* name, int room, CUdevice) {
  std::snprintf(name, static_cast<std::size_t>(room), "Stand-in GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  if (attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) return give(value, 1 << 20);
  return give(value, attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? kArchitecture / 10 : 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = context_of(device);
  if (state.contexts.insert(*context).second) notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, nullptr, *context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset_v2_params{device},
                        [&] {
                          notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
                          fake_cuda::stand_in<void>("standInForgetMeasurements")();
                          state.contexts.erase(context_of(device));
                          return CUDA_SUCCESS;
                        });
}

CUresult cuProfilerStart() {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, 0, [] { return CUDA_SUCCESS; });
}
CUresult cuProfilerStop() {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, 0, [] { return CUDA_SUCCESS; });
}

CUresult cuDriverGetVersion(int* version) { return give(version, 13000); }
CUresult cuDeviceGet(CUdevice* device, int number) { return give(device, number); }
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, 0); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuCtxSynchronize() {
  if (current == state.last_used) fake_cuda::stand_in<void>("standInFallIdle")();
  return wait();
}
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  state.stream_owner = current;
  return give(stream, pointer<CUstream>(13));
}
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return give(context, state.stream_owner); }
CUresult cuStreamSynchronize(CUstream) { return wait(); }

CUresult cuStreamDestroy(CUstream stream) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2, cuStreamDestroy_v2_params{stream},
                        [] { return give(&state.in_graph, false); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, cuStreamBeginCapture_v2_params{stream, mode},
                        [] { return std::exchange(state.in_graph, true) ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, cuStreamEndCapture_params{stream, graph}, [] {
    state.in_graph = false;
    return state.graph_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr wanted, unsigned long long) {
  if (const char* taken = std::getenv("STAND_IN_TAKEN"); taken != nullptr && !std::filesystem::is_empty(taken)) {
    std::filesystem::resize_file(taken, std::filesystem::file_size(taken) - 1);
    wanted = 0;
  }
  return give(address, reinterpret_cast<CUdeviceptr>(
                           ::mmap(pointer<void*>(wanted), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc*, size_t) {
  return ::mprotect(pointer<void*>(address), size, PROT_READ | PROT_WRITE) == 0 ? CUDA_SUCCESS
                                                                                : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, cuMemAlloc_v2_params{address, size}, [&] {
    cuMemAddressReserve(address, size, 0,
                        std::exchange(state.next_address, state.next_address + (size / kPage + 1) * kPage), 0);
    return cuMemSetAccess(*address, size, nullptr, 0);
  });
}

CUresult cuMemGetAllocationGranularity(size_t* page, const CUmemAllocationProp*, CUmemAllocationGranularity_flags) {
  return give(page, kPage);
}
CUresult cuMemCreate(CUmemGenericAllocationHandle*, size_t size, const CUmemAllocationProp*, unsigned long long) {
  return size % kPage == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemMap(CUdeviceptr address, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return address % kPage == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  std::memcpy(pointer<void*>(to), pointer<void*>(from), size);
  return wait();
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  if (stream == nullptr) return CUDA_ERROR_NOT_PERMITTED;  // It would wait for the program's other threads.
  std::memcpy(to, pointer<void*>(from), size);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t size) {
  std::memset(pointer<void*>(to), byte, size);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, cuModuleLoadData_params{module, image},
                        [&] { return load(module, image); });
}

CUresult cuModuleUnload(CUmodule module) {
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuModuleUnload, cuModuleUnload_params{module}, [&] {
    notify_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, reinterpret_cast<Module*>(module));
    fake_cuda::stand_in<void>("standInForgetMeasurements")();
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  auto* module = reinterpret_cast<Module*>(handle);
  if (cutape::driver::Cubin::read(module->cubin)->find(name) == nullptr) return CUDA_ERROR_NOT_FOUND;
  return give(function,
              reinterpret_cast<CUfunction>(&state.functions.emplace_back(Function{module, name, Twin::of(name)})));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule handle, const char* name) {
  auto& variables = reinterpret_cast<Module*>(handle)->variables;
  if (!variables.contains(name)) return CUDA_ERROR_NOT_FOUND;
  *size = variables[name].size();
  return give(address, reinterpret_cast<CUdeviceptr>(variables[name].data()));
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  return give(module, reinterpret_cast<CUmodule>(reinterpret_cast<Function*>(function)->module));
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) { return give(value, 0); }

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  const auto& parameters = reinterpret_cast<Function*>(function)->twin.parameters;
  if (index >= parameters.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = parameters[index].offset;
  return give(size, parameters[index].size);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  const auto compile = [&] {
    if (options[0] != CU_JIT_ERROR_LOG_BUFFER) return CUDA_ERROR_INVALID_VALUE;
    const auto* ptx = static_cast<const char*>(image);
    // NOLINTBEGIN(bugprone-command-processor)
    const bool compiled = cutape::write_whole_file("jit.ptx", ptx) &&
                          std::system(PTXAS " -arch=sm_90 -lineinfo jit.ptx -o jit.cubin 2>jit.log") == 0;
    // NOLINTEND(bugprone-command-processor)
    cutape::read_whole_file("jit.log", SIZE_MAX)->copy(static_cast<char*>(values[0]), 1000);
    return compiled ? load(module, cutape::read_whole_file("jit.cubin", SIZE_MAX)->data(), ptx)
                    : CUDA_ERROR_INVALID_PTX;
  };
  return with_callbacks(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx,
                        cuModuleLoadDataEx_params{module, image, count, options, values}, compile);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void** arguments, void** extra) {
  return with_callbacks(
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
      cuLaunchKernel_params{function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra},
      [&] { return run(function, gx * gy * gz, bx * by * bz, stream, arguments); },
      reinterpret_cast<Function*>(function)->name.c_str());
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return with_callbacks(
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, cuLaunchKernelEx_params{config, function, arguments, extra},
      [&] { return run(function, config->gridDimX, config->blockDimX, config->hStream, arguments); },
      reinterpret_cast<Function*>(function)->name.c_str());
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return give(event, reinterpret_cast<CUevent>(&state.events.emplace_back()));
}
CUresult cuEventRecord(CUevent event, CUstream) {
  return give(reinterpret_cast<Clock::time_point*>(event), Clock::now());
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return give(milliseconds, std::chrono::duration<float, std::milli>(*reinterpret_cast<Clock::time_point*>(end) -
                                                                     *reinterpret_cast<Clock::time_point*>(start))
                                .count());
}
}

// NOLINTEND(readability-identifier-naming, readability-named-parameter,
// readability-inconsistent-declaration-parameter-name)
