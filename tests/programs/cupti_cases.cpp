// What the stand-in CUPTI can do to a recording: stop, be taken over, and give wrong names.

#include <cupti.h>
#include <unistd.h>

#include "tests/programs/cases.h"
#include "tests/programs/fake_cuda.h"

namespace {

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  fake_cuda::stand_in<void, CUpti_CallbackDomain, CUpti_CallbackId, const void*>("standInCallBack")(domain, id, data);
}

void call_driver(CUpti_CallbackId id, CUresult result = CUDA_SUCCESS, std::uint32_t correlation = 0,
                 const char* kernel = nullptr) {
  CUpti_CallbackData call{};
  call.correlationId = correlation;
  call.symbolName = kernel;
  call.functionReturnValue = &result;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    call.callbackSite = site;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  }
}

/// Says when CUPTI has stopped serving cutape, and then goes on launching until its input ends.
void stop(const Arguments& arguments) {
  dlopen("libcuda.so.1", RTLD_NOW);
  fake_cuda::init();
  fake_cuda::launch();
  usleep(300'000);
  if (arguments.at(0) == "fatal") {
    struct {
      CUptiResult result = CUPTI_ERROR_NOT_INITIALIZED;
      const char* message = "no room for its tables";
    } const notification;
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &notification);
  } else if (arguments.at(0) == "taken") {
    fake_cuda::stand_in<void>("standInTakeOver")();
  }
  std::puts("stopped");
  while (std::getchar() != EOF) fake_cuda::launch();
}

/// Every record has the name of the stand-in's one kernel, and every true name is at one address.
void reload(const Arguments& /*unused*/) {
  fake_cuda::init();
  std::string name(16, '\0');
  for (std::uint32_t number = 1; number <= 3; ++number) {
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuLibraryUnload);
    name = "kernel_" + std::to_string(number);
    call_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUDA_SUCCESS, number, name.c_str());
    fake_cuda::launch();
  }
}

void queried_fault(const Arguments& arguments) {
  fake_cuda::init();
  fake_cuda::launch(13, -1);
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuEventQuery, CUDA_ERROR_NOT_READY);
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuEventQuery, static_cast<CUresult>(std::stoi(arguments.at(0))));
}

/// Prints whether copies between GPUs would be recorded, after each thing that bears on that.
void peer_copies(const Arguments& /*unused*/) {
  const auto tell = [] {
    const bool is_on = fake_cuda::stand_in<bool, CUpti_ActivityKind>("standInIsOn")(CUPTI_ACTIVITY_KIND_MEMCPY2);
    std::puts(is_on ? "on" : "off");
  };
  dlopen("libcuda.so.1", RTLD_NOW);
  fake_cuda::init();
  tell();
  call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
  tell();
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle_v2, CUDA_ERROR_INVALID_VALUE);
  tell();
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"stop", stop}, {"reload", reload}, {"queried-fault", queried_fault}, {"peer-copies", peer_copies}},
                  argc, argv);
}
