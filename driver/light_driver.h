#pragma once

#include "driver/driver.h"

namespace cutape::driver {

/// With the functions that only a light recording calls, which no other has to look up.
struct LightDriver : Driver {
  Function<CUresult(CUuuid*, CUdevice)> device_uuid{library, "cuDeviceGetUuid_v2"};
  Function<CUresult(std::size_t*, CUdevice)> device_memory{library, "cuDeviceTotalMem_v2"};
  Function<decltype(cuDevicePrimaryCtxGetState)> primary_context_state{library, "cuDevicePrimaryCtxGetState"};
  Function<CUresult(CUcontext)> push_context{library, "cuCtxPushCurrent_v2"};
  Function<CUresult(CUcontext*)> pop_context{library, "cuCtxPopCurrent_v2"};
  Function<decltype(cuCtxGetId)> context_serial{library, "cuCtxGetId"};
  Function<CUresult(CUcontext*, void*)> context_of_green{library, "cuCtxFromGreenCtx"};
  Function<decltype(cuThreadExchangeStreamCaptureMode)> exchange_capture_mode{library,
                                                                              "cuThreadExchangeStreamCaptureMode"};
  Function<decltype(cuStreamGetFlags)> stream_flags{library, "cuStreamGetFlags"};
  Function<decltype(cuStreamQuery)> query_stream{library, "cuStreamQuery"};
  Function<decltype(cuEventQuery)> query_event{library, "cuEventQuery"};
  Function<CUresult(CUstream, CUdeviceptr, cuuint32_t, unsigned)> write_value{library, "cuStreamWriteValue32_v2"};
  Function<CUresult(CUstream, unsigned, CUstreamBatchMemOpParams*, unsigned)> batch{library, "cuStreamBatchMemOp_v2"};
  Function<CUresult(void*, std::size_t, unsigned)> pin{library, "cuMemHostRegister_v2"};
  Function<CUresult(CUdeviceptr*, void*, unsigned)> device_address_of{library, "cuMemHostGetDevicePointer_v2"};
  Function<decltype(cuPointerGetAttributes)> pointer_attributes{library, "cuPointerGetAttributes"};
  Function<decltype(cuKernelGetAttribute)> kernel_attribute{library, "cuKernelGetAttribute"};
};

/// While one lives, `context` is this thread's current one.
class CurrentContext {
 public:
  CurrentContext(const LightDriver& driver, CUcontext context) : driver_(driver) {
    CUcontext current = nullptr;
    driver.get_context(&current);
    is_pushed_ = current != context && driver.push_context(context);
    is_current_ = is_pushed_ || current == context;
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    if (CUcontext popped = nullptr; is_pushed_) driver_.pop_context(&popped);
  }

  explicit operator bool() const { return is_current_; }

 private:
  const LightDriver& driver_;
  bool is_pushed_ = false;
  bool is_current_ = false;
};

/// While one lives, this thread's calls do not spoil a stream capture that they have nothing to do with.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(const LightDriver& driver)
      : driver_(driver), is_exchanged_(driver.exchange_capture_mode(&mode_)) {}
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() {
    if (is_exchanged_) driver_.exchange_capture_mode(&mode_);
  }

 private:
  const LightDriver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_exchanged_;
};

}  // namespace cutape::driver
