// Programs that "use CUDA" through the stand-in.

#include <cupti.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sys/mman.h>

#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "tests/programs/cases.h"
#include "tests/programs/fake_cuda.h"

namespace {

void play(const Arguments& /*unused*/) {
  fake_cuda::init();
  fake_cuda::init();
  fake_cuda::stand_in<void>("standInPlay")();
  std::puts("played");
}

void annotated_launches(const Arguments& arguments) {
  nvtxRangePushA("before CUDA");
  fake_cuda::init();
  nvtxRangePop();
  // NOLINTBEGIN(performance-no-int-to-ptr): to the stand-in, a handle is its own id
  nvtxNameCudaStreamA(reinterpret_cast<cudaStream_t>(std::stoul(arguments.at(0))), "main work");
  nvtxNameCuContextW(reinterpret_cast<CUcontext>(1), L"primary");
  // NOLINTEND(performance-no-int-to-ptr)
  nvtxNameCuDeviceA(0, "the card");
  for (int step = 0; step < 3; ++step) {
    nvtxRangePushA("step");
    fake_cuda::launch();
    nvtxRangePushA("layer");
    fake_cuda::launch();
    fake_cuda::launch();
    nvtxRangePop();
    nvtxRangePop();
  }
  std::puts("launched");
}

void many_launches(const Arguments& arguments) {
  fake_cuda::init();
  std::vector<std::jthread> threads(std::stoul(arguments.at(0)));
  for (std::jthread& thread : threads) {
    thread = std::jthread([count = std::stol(arguments.at(1))] {
      for (long done = 0; done < count; ++done) fake_cuda::launch();
    });
  }
}

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  static const auto function =
      fake_cuda::stand_in<void, CUpti_CallbackDomain, CUpti_CallbackId, const void*>("standInCallBack");
  function(domain, id, data);
}

/// How many calls are open. Those inside another share its correlation.
int depth = 0;

void tell_of(
    CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* parameters, int result,
    const std::function<void()>& inside = [] {}, const char* kernel = "_Z4workv") {
  static std::uint32_t correlation = 0;
  CUpti_CallbackData call{};
  call.functionParams = parameters;
  call.correlationId = depth++ == 0 ? ++correlation : correlation;
  call.symbolName = kernel;
  call_back(domain, id, &call);
  inside();
  call.callbackSite = CUPTI_API_EXIT;
  call.functionReturnValue = &result;
  call_back(domain, id, &call);
  --depth;
}

/// Calls whose pointers are good, bad, and good for only part of what they should hold.
void calls_with_arguments(const Arguments& arguments) {
  constexpr auto kRuntime = CUPTI_CB_DOMAIN_RUNTIME_API;
  constexpr auto kDriver = CUPTI_CB_DOMAIN_DRIVER_API;
  fake_cuda::init();
  const auto page = static_cast<std::size_t>(getpagesize());
  char* forbidden =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + page;
  mprotect(forbidden, page, PROT_NONE);
  std::uintptr_t given = 0;
  for (void* place : {static_cast<void*>(&given), static_cast<void*>(forbidden), static_cast<void*>(forbidden - 4)}) {
    const cudaMalloc_v3020_params allocate{static_cast<void**>(place), 500};
    tell_of(kRuntime, CUPTI_RUNTIME_TRACE_CBID_cudaMalloc_v3020, &allocate, 0, [&] {
      const cuMemAlloc_v2_params inner{};
      tell_of(kDriver, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, &inner, 0);
      given = 0x7f00;
    });
  }
  for (const std::string_view name : {std::string_view("a\"\x1b\0", 4), std::string_view("endless")}) {
    const cuModuleGetFunction_params find{nullptr, nullptr, forbidden - name.size()};
    name.copy(forbidden - name.size(), name.size());
    tell_of(kDriver, CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction, &find, CUDA_ERROR_NOT_FOUND);
  }
  const cudaMemcpy_v3020_params copy{nullptr, nullptr, 7, cudaMemcpyHostToDevice};
  tell_of(kRuntime, CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020, &copy, 0);
  tell_of(kRuntime, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, nullptr, 0);
  cudaStreamAttrValue value{};
  value.priority = 0x00ff2200;
  const cudaStreamSetAttribute_v11000_params set{nullptr, cudaStreamAttributePriority, &value};
  tell_of(kRuntime, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSetAttribute_v11000, &set, 0);

  const cudaLaunchKernel_v7000_params launch{nullptr, {1, 2, 3}, {4, 5, 6}, nullptr, 0, nullptr};
  const cuLaunchKernel_params inner{nullptr, 1, 2, 3, 4, 5, 6, 0, nullptr, nullptr, nullptr};
  for (long left = std::stol(arguments.at(0)); left > 0; --left) {
    tell_of(kRuntime, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, &launch, 0,
            [&] { tell_of(kDriver, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &inner, 0); });
  }
}

/// Launches each kernel twice by one handle, and then unloads its module.
void reused_handle(const Arguments& kernels) {
  fake_cuda::init();
  int code = 0;
  const cuLaunchKernel_params launch{
      reinterpret_cast<CUfunction>(&code), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr};
  CUpti_ModuleResourceData module{};
  const CUpti_ResourceData resource{nullptr, {}, &module};
  for (const std::string& kernel : kernels) {
    for (int left = 2; left > 0; --left)
      tell_of(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &launch, 0, [] {}, kernel.c_str());
    call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, &resource);
  }
}

/// A call that lasts through several of the recorder's rounds, with a range around it and one inside it.
void long_call(const Arguments& /*unused*/) {
  fake_cuda::init();
  nvtxRangePushA("around");
  tell_of(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, nullptr, 0, [] {
    nvtxRangePushA("inside");
    std::this_thread::sleep_for(std::chrono::milliseconds(450));
    nvtxRangePop();
  });
  nvtxRangePop();
}

void call_runtime(CUpti_CallbackId id) {
  tell_of(CUPTI_CB_DOMAIN_RUNTIME_API, id, nullptr, 0,
          [] { tell_of(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, nullptr, 0); });
}

/// A call that leaves no record of CUPTI's, from a handler that runs after the recorder's flush.
void call_at_exit(const Arguments& /*unused*/) {
  std::ignore = std::atexit([] { call_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020); });
  fake_cuda::init();
}

/// So many calls are made when CUPTI has one of the recorder's threads stuck for good. Then it ends in the way named.
void calls_when_stuck(const Arguments& arguments) {
  fake_cuda::init();
  fake_cuda::stand_in<void>("standInJam")();
  for (long left = std::stol(arguments.at(0)); left > 0; --left)
    call_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020);
  if (arguments.at(1) == "_exit") _exit(0);
}

/// A signal handler makes a call in the midst of another: in the driver, or as the recorder reads the parameters.
void interrupted_call(const Arguments& arguments) {
  static const auto size = static_cast<std::size_t>(getpagesize());
  static void* const parameters = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fake_cuda::init();
  struct sigaction action{};
  action.sa_handler = [](int) {
    mprotect(parameters, size, PROT_READ);
    const int interrupted = std::exchange(depth, 0);
    call_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020);
    depth = interrupted;
  };
  sigaction(SIGSEGV, &action, nullptr);
  tell_of(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaFree_v3020, parameters, 0, [&] {
    if (arguments.at(0) == "driver") std::ignore = std::raise(SIGSEGV);
  });
  call_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020);
}

void drop(const Arguments& /*unused*/) {
  fake_cuda::init();
  fake_cuda::launch();
  fake_cuda::stand_in<void, std::size_t>("standInDrop")(42);
}

void reset(const Arguments& /*unused*/) {
  fake_cuda::init();
  fake_cuda::launch();
  std::puts(fake_cuda::stand_in<bool>("standInDestroyContext")() ? "flushed" : "not flushed");
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"play", play},
                   {"annotated", annotated_launches},
                   {"many", many_launches},
                   {"calls", calls_with_arguments},
                   {"reused_handle", reused_handle},
                   {"long_call", long_call},
                   {"call_at_exit", call_at_exit},
                   {"calls_when_stuck", calls_when_stuck},
                   {"interrupted_call", interrupted_call},
                   {"drop", drop},
                   {"reset", reset}},
                  argc, argv);
}
