#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "base/dynamic_library.h"
#include "base/result.h"

namespace cutape::driver {

/// Ends a long series of calls at the first that fails. It is caught where the series began, and never leaves cutape.
struct Failure : std::runtime_error {
  explicit Failure(Error cause) : runtime_error(cause.message), hint(std::move(cause.hint)) {}
  Error error() const { return {what(), hint}; }

  std::string hint;
};

/// The value of `result`, or else its error as a `Failure`.
template <class T>
T required(Result<T> result) {
  if (!result) throw Failure(result.error());
  return std::move(*result);
}

/// Such as "CUDA_ERROR_INVALID_VALUE".
std::string error_name(std::uint32_t result);

/// What a call of the driver returned.
struct Status {
  explicit operator bool() const { return code == CUDA_SUCCESS; }
  std::string name() const { return error_name(code); }
  /// Throws a `Failure` unless the call succeeded.
  void require(std::string_view hint = {}) const;

  CUresult code = CUDA_SUCCESS;
  const char* call = "";
};

/// One of the driver's functions. If this driver lacks it, it returns CUDA_ERROR_NOT_SUPPORTED.
template <class Signature>
class Function;

template <class... Parameters>
class Function<CUresult(Parameters...)> {
 public:
  Function(const DynamicLibrary& library, const char* name) : function_(library, name) {}

  explicit operator bool() const { return function_ != nullptr; }
  Status operator()(Parameters... parameters) const {
    return {*this ? function_(parameters...) : CUDA_ERROR_NOT_SUPPORTED, function_.name()};
  }

 private:
  LibraryFunction<CUresult(Parameters...)> function_;
};

/// Where one of a kernel's parameters lies among the bytes of its arguments.
struct Slot {
  std::size_t offset = 0;
  std::size_t size = 0;

  bool operator==(const Slot&) const = default;
};

/// The CUDA driver, found at run time, so that nothing of cutape's needs it in order to start.
struct Driver {
  /// The one that the program has loaded. If it has none, every call fails.
  static Driver of_this_process();
  /// Loads and starts it, with a hint in the error if there is no driver or no GPU.
  static Result<Driver> start();

  /// `kernel` is a function or a library's kernel. Fails before CUDA 12.4.
  Result<std::vector<Slot>> parameters_of(CUfunction kernel) const;
  /// "NVIDIA H100 80GB HBM3".
  std::string name_of(CUdevice device) const;
  /// 90 for compute capability 9.0.
  unsigned architecture_of(CUdevice device) const;
  /// From memory of any kind that the current context can reach.
  Status read(CUdeviceptr address, std::string& bytes) const;
  Status write(CUdeviceptr address, std::string_view bytes) const;

  DynamicLibrary library = {};

  Function<decltype(cuInit)> init{library, "cuInit"};
  Function<decltype(cuDriverGetVersion)> driver_version{library, "cuDriverGetVersion"};
  Function<decltype(cuDeviceGetCount)> device_count{library, "cuDeviceGetCount"};
  Function<decltype(cuDeviceGet)> device_at{library, "cuDeviceGet"};
  Function<decltype(cuDeviceGetName)> device_name{library, "cuDeviceGetName"};
  Function<decltype(cuDeviceGetAttribute)> device_attribute{library, "cuDeviceGetAttribute"};
  Function<decltype(cuDevicePrimaryCtxRetain)> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Function<decltype(cuDevicePrimaryCtxRelease)> release_context{library, "cuDevicePrimaryCtxRelease_v2"};
  Function<decltype(cuCtxSetCurrent)> set_context{library, "cuCtxSetCurrent"};
  Function<decltype(cuCtxGetCurrent)> get_context{library, "cuCtxGetCurrent"};
  Function<decltype(cuCtxGetDevice)> context_device{library, "cuCtxGetDevice"};
  Function<decltype(cuCtxGetLimit)> get_limit{library, "cuCtxGetLimit"};
  Function<decltype(cuCtxSetLimit)> set_limit{library, "cuCtxSetLimit"};
  Function<decltype(cuCtxSynchronize)> synchronize{library, "cuCtxSynchronize"};
  Function<CUresult(CUstream, CUcontext*)> stream_context{library, "cuStreamGetCtx"};
  Function<decltype(cuStreamIsCapturing)> stream_capture_status{library, "cuStreamIsCapturing"};
  Function<decltype(cuStreamCreate)> create_stream{library, "cuStreamCreate"};
  Function<decltype(cuStreamSynchronize)> synchronize_stream{library, "cuStreamSynchronize"};

  Function<decltype(cuMemAlloc)> allocate{library, "cuMemAlloc_v2"};
  Function<decltype(cuMemFree)> release{library, "cuMemFree_v2"};
  Function<decltype(cuMemcpy)> copy{library, "cuMemcpy"};
  Function<decltype(cuMemcpyDtoHAsync)> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};
  Function<decltype(cuMemsetD8)> fill{library, "cuMemsetD8_v2"};
  Function<decltype(cuMemGetAddressRange)> address_range{library, "cuMemGetAddressRange_v2"};
  Function<decltype(cuMemGetAllocationGranularity)> granularity{library, "cuMemGetAllocationGranularity"};
  Function<decltype(cuMemAddressReserve)> reserve{library, "cuMemAddressReserve"};
  Function<decltype(cuMemCreate)> create{library, "cuMemCreate"};
  Function<decltype(cuMemMap)> map{library, "cuMemMap"};
  Function<decltype(cuMemSetAccess)> set_access{library, "cuMemSetAccess"};

  Function<decltype(cuModuleLoadData)> load_module{library, "cuModuleLoadData"};
  Function<decltype(cuModuleLoadDataEx)> compile_module{library, "cuModuleLoadDataEx"};
  Function<decltype(cuModuleUnload)> unload_module{library, "cuModuleUnload"};
  Function<decltype(cuModuleGetFunction)> find_function{library, "cuModuleGetFunction"};
  Function<decltype(cuModuleGetGlobal)> find_global{library, "cuModuleGetGlobal_v2"};
  Function<decltype(cuKernelGetFunction)> function_of{library, "cuKernelGetFunction"};
  Function<decltype(cuFuncGetModule)> module_of{library, "cuFuncGetModule"};
  Function<decltype(cuFuncGetAttribute)> get_attribute{library, "cuFuncGetAttribute"};
  Function<decltype(cuFuncSetAttribute)> set_attribute{library, "cuFuncSetAttribute"};

  Function<decltype(cuLaunchKernelEx)> launch{library, "cuLaunchKernelEx"};
  Function<decltype(cuEventCreate)> create_event{library, "cuEventCreate"};
  Function<decltype(cuEventRecord)> record_event{library, "cuEventRecord"};
  Function<CUresult(CUevent)> destroy_event{library, "cuEventDestroy_v2"};
  Function<decltype(cuStreamWaitEvent)> wait_for_event{library, "cuStreamWaitEvent"};
  Function<decltype(cuEventElapsedTime)> elapsed_time{library, "cuEventElapsedTime"};

  Function<decltype(cuGraphInstantiateWithFlags)> instantiate{library, "cuGraphInstantiateWithFlags"};
  Function<decltype(cuGraphExecGetFlags)> executable_flags{library, "cuGraphExecGetFlags"};
  Function<decltype(cuGraphExecDestroy)> destroy_executable{library, "cuGraphExecDestroy"};
  Function<decltype(cuGraphGetNodes)> graph_nodes{library, "cuGraphGetNodes"};
  Function<decltype(cuGraphNodeGetType)> node_type{library, "cuGraphNodeGetType"};
  Function<decltype(cuGraphChildGraphNodeGetGraph)> child_graph{library, "cuGraphChildGraphNodeGetGraph"};
  Function<decltype(cuGraphKernelNodeGetParams)> get_kernel_node{library, "cuGraphKernelNodeGetParams_v2"};
  Function<decltype(cuGraphHostNodeGetParams)> get_host_node{library, "cuGraphHostNodeGetParams"};
  Function<decltype(cuGraphHostNodeSetParams)> set_host_node{library, "cuGraphHostNodeSetParams"};

  // These are newer than the oldest headers that cutape builds with.
  Function<CUresult(CUfunction, std::size_t, std::size_t*, std::size_t*)> function_parameter{library,
                                                                                             "cuFuncGetParamInfo"};
  Function<CUresult(CUfunction, std::size_t, std::size_t*, std::size_t*)> kernel_parameter{library,
                                                                                           "cuKernelGetParamInfo"};
  Function<CUresult(const char**, CUfunction)> function_name{library, "cuFuncGetName"};
  Function<CUresult(const char**, CUkernel)> kernel_name{library, "cuKernelGetName"};
  Function<CUresult(CUlibrary*, CUkernel)> library_of{library, "cuKernelGetLibrary"};
};

}  // namespace cutape::driver
