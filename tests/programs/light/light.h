// What the programs for `record --light` share. A test finds a line by the word in its comment.
#pragma once

#include <array>
#include <chrono>
#include <thread>

#include "tests/programs/cases.h"
#include "tests/stand_in/timed/other_forms.h"

namespace light {

using Time = std::int64_t;
inline constexpr Time kMicrosecond = 1000;
inline constexpr Time kMillisecond = 1'000'000;

Cases job_cases();
Cases rule_cases();
Cases ending_cases();

inline void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "a call returned %d\n", result);
  std::abort();
}

inline CUcontext use_gpu() {
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  return context;
}

/// A kernel that runs for as many nanoseconds as its first argument says. Its second is an address, in `place`.
inline std::string spinning_ptx(const std::string& name, const std::string& before = "",
                                const std::string& after = "") {
  return std::string(".version 7.8\n.target ") + (before.empty() ? "sm_75" : "sm_90") +
         "\n.address_size 64\n.visible .entry " + name + R"((.param .u64 length, .param .u64 address) {
    .reg .u64 end, time, place;
    .reg .u32 word;
    .reg .pred is_early;
    ld.param.u64 place, [address];
    ld.param.u64 end, [length];
    mov.u64 time, %globaltimer;
    add.u64 end, end, time;)" +
         before + R"(
  AGAIN:
    mov.u64 time, %globaltimer;
    setp.lt.u64 is_early, time, end;
    @is_early bra AGAIN;)" +
         after + "ret; }";
}

struct Kernel {
  explicit Kernel(const std::string& name, const std::string& before = "", const std::string& after = "") {
    check(cuModuleLoadData(&module, spinning_ptx(name, before, after).c_str()));
    check(cuModuleGetFunction(&function, module, name.c_str()));
  }

  CUmodule module = nullptr;
  CUfunction function = nullptr;
};

struct Parameters {
  void** list() { return (pointers = {&length, &address}).data(); }

  Time length = 0;
  CUdeviceptr address = 0;
  std::array<void*, 2> pointers = {};
};

/// A macro, so that the launch is on its caller's line.
#define LAUNCH(kernel, length, stream) \
  check(cuLaunchKernel((kernel).function, 132, 1, 1, 32, 1, 1, 0, stream, Parameters{length}.list(), nullptr))

inline CUresult launch_grid(const Kernel& kernel, unsigned blocks, Time length, bool is_dependent,
                            CUstream stream = nullptr) {
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = is_dependent ? 1 : 0;
  const CUlaunchConfig config{blocks, 1, 1, 32, 1, 1, 0, stream, &overlap, 1};
  return cuLaunchKernelEx(&config, kernel.function, Parameters{length}.list(), nullptr);
}

inline CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, flags));
  return stream;
}

inline CUevent new_event() {
  CUevent event = nullptr;
  check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

inline CUdeviceptr device_memory(std::size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));  // allocation
  return address;
}

inline void* pinned_memory(std::size_t bytes) {
  void* address = nullptr;
  check(cuMemAllocHost(&address, bytes));
  return address;
}

inline void sleep_for(Time time) { std::this_thread::sleep_for(std::chrono::nanoseconds(time)); }

inline void compute_for(Time time) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(time);
  while (std::chrono::steady_clock::now() < end) {
  }
}

}  // namespace light
