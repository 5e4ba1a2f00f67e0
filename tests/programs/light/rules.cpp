// The ways to reach the driver, and what a hook could get wrong or spoil.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>

#include "tests/programs/light/light.h"

namespace light {
namespace {

/// Each way launches a kernel of its own name, twice.
void routes(const Arguments& /*unused*/) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  auto* old_lookup =
      reinterpret_cast<CUresult (*)(const char*, void**, int, cuuint64_t)>(dlsym(library, "cuGetProcAddress"));
  const auto look_up = [](decltype(cuGetProcAddress)* lookup, const char* name, int version, cuuint64_t flags = 0) {
    void* found = nullptr;
    check(lookup(name, &found, version, flags, nullptr));
    return found;
  };
  // As the runtime does, before the driver has started.
  auto* runtimes = reinterpret_cast<decltype(cuGetProcAddress)*>(dlsym(library, "cuGetProcAddress_v2"));
  runtimes = reinterpret_cast<decltype(cuGetProcAddress)*>(look_up(runtimes, "cuGetProcAddress", 12000));
  void* by_old_lookup = nullptr;
  check(old_lookup("cuLaunchKernel", &by_old_lookup, 11030, 0));
  const std::map<std::string, void*> ways{
      {"linked", reinterpret_cast<void*>(cuLaunchKernel)},
      {"linked_per_thread", reinterpret_cast<void*>(cuLaunchKernel_ptsz)},
      {"by_handle", dlsym(library, "cuLaunchKernel")},
      {"by_handle_per_thread", dlsym(library, "cuLaunchKernel_ptsz")},
      {"by_default", dlsym(RTLD_DEFAULT, "cuLaunchKernel")},
      {"by_next", dlsym(RTLD_NEXT, "cuLaunchKernel")},
      {"by_own_handle", dlsym(dlopen(nullptr, RTLD_NOW), "cuLaunchKernel")},
      {"by_old_lookup", by_old_lookup},
      {"by_linked_lookup", look_up(cuGetProcAddress, "cuLaunchKernel", 12000)},
      {"by_runtime", look_up(runtimes, "cuLaunchKernel", 4000)},
      {"by_runtime_per_thread",
       look_up(runtimes, "cuLaunchKernel", 7000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)}};
  use_gpu();
  for (const auto& [name, way] : ways) {
    const Kernel kernel(name);
    for (int left = 2; left > 0; --left)
      check(reinterpret_cast<decltype(cuLaunchKernel)*>(way)(kernel.function, 2, 3, 4, 8, 4, 2, 512, nullptr,
                                                             Parameters{1000}.list(), nullptr));
  }

  CUlibrary kernels = nullptr;
  CUkernel kernel = nullptr;
  check(cuLibraryLoadData(&kernels, spinning_ptx("of_library").c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cuLibraryGetKernel(&kernel, kernels, "of_library"));
  const CUlaunchConfig config{2, 3, 4, 8, 4, 2, 512, nullptr, nullptr, 0};
  check(cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), Parameters{1000}.list(), nullptr));
  check(cuLaunchCooperativeKernel(reinterpret_cast<CUfunction>(kernel), 2, 3, 4, 8, 4, 2, 512, nullptr,
                                  Parameters{1000}.list()));
  std::printf("%d\n", cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), 0, 1, 1, 1, 1, 1, 0, nullptr,
                                     Parameters{}.list(), nullptr));
  check(reinterpret_cast<CUresult (*)(CUcontext)>(look_up(runtimes, "cuCtxSynchronize", 13000))(nullptr));
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("cupti") != std::string::npos) std::fputs("CUPTI is loaded\n", stderr);
  }
}

/// For the stand-in, which has a form of this function from the future.
void future_form(const Arguments& /*unused*/) {
  use_gpu();
  void* newer = nullptr;
  void* same = nullptr;
  check(cuGetProcAddress("cuLaunchCooperativeKernel", &newer, 99000, 0, nullptr));
  check(cuGetProcAddress("cuLaunchKernel", &same, 99000, 0, nullptr));
  check(reinterpret_cast<CUresult (*)(int)>(newer)(1));
  check(reinterpret_cast<decltype(cuLaunchKernel)*>(same)(Kernel("same").function, 1, 1, 1, 1, 1, 1, 0, nullptr,
                                                          Parameters{}.list(), nullptr));
  check(cuCtxSynchronize());
}

/// Each has a size of its own.
void copies(const Arguments& /*unused*/) {
  CUcontext context = use_gpu();
  CUstream stream = new_stream();
  const CUdeviceptr one = device_memory(1 << 20);
  const CUdeviceptr two = device_memory(1 << 20);
  void* pinned = pinned_memory(1 << 20);
  std::vector<char> pageable(1 << 20);
  std::array<CUarray, 2> arrays{};
  const CUDA_ARRAY_DESCRIPTOR row{4096, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  for (CUarray& array : arrays) check(cuArrayCreate(&array, &row));
  check(cuMemcpyHtoD(one, pageable.data(), 100));
  check(cuMemcpyDtoH(pinned, one, 200));
  check(cuMemcpyDtoD(two, one, 300));
  check(cuMemcpy(reinterpret_cast<CUdeviceptr>(pageable.data()), one, 400));
  check(cuMemcpyAsync(one, reinterpret_cast<CUdeviceptr>(pinned), 500, stream));
  check(cuMemcpyHtoDAsync(one, pinned, 600, stream));
  check(cuMemcpyDtoHAsync(pageable.data(), one, 700, stream));
  check(cuMemcpyDtoDAsync(two, one, 800, stream));
  check(cuMemcpyPeerAsync(two, context, one, context, 900, stream));
  check(cuMemcpyDtoA(arrays[0], 0, one, 1000));
  check(cuMemcpyAtoD(one, arrays[0], 0, 1100));
  check(cuMemcpyAtoA(arrays[1], 0, arrays[0], 0, 1200));
  check(cuMemcpyHtoAAsync(arrays[0], 0, pinned, 1300, stream));
  check(cuMemcpyAtoHAsync(pinned, arrays[0], 0, 1400, stream));
  check(cuMemcpyDtoDAsync(two, one, 0, stream));
  const CUDA_MEMCPY2D rows{0,   0, CU_MEMORYTYPE_HOST,   pinned,  0,   nullptr, 512,
                           0,   0, CU_MEMORYTYPE_DEVICE, nullptr, one, nullptr, 512,
                           100, 15};
  check(cuMemcpy2DAsync(&rows, stream));
  const CUDA_MEMCPY3D box{0,   0, 0, 0, CU_MEMORYTYPE_DEVICE, nullptr, one, nullptr, nullptr, 100, 4,
                          0,   0, 0, 0, CU_MEMORYTYPE_DEVICE, nullptr, two, nullptr, nullptr, 100, 4,
                          100, 4, 4};
  check(cuMemcpy3D(&box));
  check(cuMemsetD8(one, 1, 1700));
  check(cuMemsetD32Async(one, 2, 450, stream));
  check(cuMemsetD2D16Async(one, 512, 3, 50, 19, stream));
  check(cuCtxSynchronize());
}

/// One thread captures 40 launches over two streams again and again, in each mode, and runs the graph. Another launches
/// all the while. It prints how many graphs had other nodes than those, and how many kernels ran outside them.
void captures(const Arguments& /*unused*/) {
  CUcontext context = use_gpu();
  const Kernel captured("captured");
  const Kernel beside("beside");
  std::atomic<bool> is_over = false;
  int outside = 0;
  CUstream others = new_stream();
  std::thread other([&] {
    check(cuCtxSetCurrent(context));
    for (; !is_over; ++outside, sleep_for(300 * kMicrosecond)) LAUNCH(beside, 20 * kMicrosecond, others);
  });
  int changed = 0;
  CUstream origin = new_stream(CU_STREAM_DEFAULT);
  CUevent event = new_event();
  for (int turn = 0; turn < 12; ++turn) {
    // These are left for cutape to ask after while the capture lasts.
    LAUNCH(captured, kMicrosecond, nullptr);
    LAUNCH(captured, kMicrosecond, origin);
    CUstream forked = new_stream();
    check(cuStreamBeginCapture(origin, static_cast<CUstreamCaptureMode>(turn % 3)));
    check(cuEventRecord(event, origin));
    check(cuStreamWaitEvent(forked, event, 0));
    for (int node = 0; node < 40; ++node) LAUNCH(captured, kMicrosecond, node % 2 == 0 ? origin : forked);
    sleep_for((turn < 3 ? 220 : 5) * kMillisecond);
    check(cuEventRecord(event, forked));
    check(cuStreamWaitEvent(origin, event, 0));
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    std::size_t nodes = 0;
    check(cuStreamEndCapture(origin, &graph));
    check(cuGraphGetNodes(graph, nullptr, &nodes));
    changed += nodes != 40 ? 1 : 0;
    check(cuGraphInstantiateWithFlags(&executable, graph, 0));
    check(cuGraphLaunch(executable, origin));
  }
  is_over = true;
  other.join();
  sleep_for(5 * kMillisecond);
  const Kernel afterwards("afterwards");
  for (int left = 4; left > 0; --left) LAUNCH(afterwards, 100 * kMicrosecond, others);
  check(cuCtxSynchronize());
  std::printf("%d %d\n", changed, outside);
}

/// Prints how many of 200 dependent launches ran beside the kernel before them.
void dependents(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel plain("plain");
  const Kernel primary("primary", "st.volatile.global.u32 [place], 1; membar.gl; griddepcontrol.launch_dependents;",
                       "st.volatile.global.u32 [place], 0;");
  const Kernel dependent(
      "dependent", "ld.volatile.global.u32 word, [place]; red.global.add.u32 [place+4], word; griddepcontrol.wait;");
  const CUdeviceptr words = device_memory(8);
  check(cuMemsetD8(words, 0, 8));
  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, &overlap, 0};
  for (int turn = 0; turn < 200; ++turn) {
    if (turn % 50 == 0) LAUNCH(plain, 30 * kMillisecond, stream);  // So that the rest are all queued in time.
    config.numAttrs = 0;
    check(cuLaunchKernelEx(&config, primary.function, Parameters{300 * kMicrosecond, words}.list(), nullptr));
    config.numAttrs = 1;
    check(cuLaunchKernelEx(&config, dependent.function, Parameters{0, words}.list(), nullptr));
    if (turn % 3 == 0) LAUNCH(plain, 20 * kMicrosecond, stream);
  }
  std::array<unsigned, 2> read{};
  check(cuMemcpyDtoH(read.data(), words, sizeof read));
  std::printf("%u\n", read[1]);
}

/// Every launch is a dependent one, but an event of the program's own comes after each.
void dependents_apart(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel quick("quick");
  const Kernel slow("slow");
  CUstream stream = new_stream();
  CUevent event = new_event();
  for (int turn = 0; turn < 100; ++turn) {
    check(launch_grid(turn % 2 == 0 ? quick : slow, 1, turn % 2 == 0 ? 200 * kMicrosecond : 2 * kMillisecond, true,
                      stream));
    check(cuEventRecord(event, stream));
  }
  check(cuEventSynchronize(event));
}

/// Prints whether a wait for a blocking stream returned before the legacy stream's later kernel had ended.
void overtaken(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel dependent("dependent");
  const Kernel early("early");
  const Kernel late("late");
  check(launch_grid(dependent, 1, 0, true));  // From now on, a new kernel's second event waits.
  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  LAUNCH(early, kMillisecond, stream);
  LAUNCH(late, 500 * kMillisecond, nullptr);
  check(cuStreamSynchronize(stream));
  std::puts(cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY ? "before" : "after");
  check(cuCtxSynchronize());
}

void launch_from_a_thread(CUcontext context, const std::string& name, CUstream stream) {
  const Kernel kernel(name);
  std::thread([&] {
    check(cuCtxSetCurrent(context));
    for (int left = 20; left > 0; --left) LAUNCH(kernel, 200 * kMicrosecond, stream);
    if (stream != CU_STREAM_PER_THREAD) check(cuStreamDestroy(stream));
  }).join();
  check(cuCtxSynchronize());
  check(cuModuleUnload(kernel.module));
}

/// Everything is destroyed with work or samples outstanding, and its handle given out again. In each of six turns,
/// 20 kernels of the turn's name run on a stream, and 20 on the stream of a thread that then ends.
void lifetimes(const Arguments& /*unused*/) {
  check(cuInit(0));
  for (int turn = 0; turn < 6; ++turn) {
    CUcontext context = nullptr;
    if (turn % 3 == 0) check(cuCtxCreate_v2(&context, 0, 0));
    if (turn % 3 != 0) context = use_gpu();
    launch_from_a_thread(context, "turn" + std::to_string(turn) + "_stream", new_stream());
    launch_from_a_thread(context, "turn" + std::to_string(turn) + "_thread", CU_STREAM_PER_THREAD);
    device_memory(64 << 20);
    if (turn % 3 == 0) check(cuCtxDestroy(context));
    if (turn % 3 == 1) check(cuDevicePrimaryCtxReset(0));
    if (turn % 3 != 0) check(cuDevicePrimaryCtxRelease(0));
  }
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  waitpid(child, nullptr, 0);
}

/// Three stretches of ten launches, with others around them. The stream then stays busy with work that is not recorded.
void profiler_api(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel inside("inside");
  const Kernel outside("outside");
  for (int stretch = 0; stretch < 3; ++stretch) {
    LAUNCH(outside, 20 * kMillisecond, nullptr);
    check(cuProfilerStart());
    for (int left = 10; left > 0; --left) LAUNCH(inside, 100 * kMicrosecond, nullptr);
    check(cuProfilerStop());
  }
  LAUNCH(outside, 2000 * kMillisecond, nullptr);
  sleep_for(200 * kMillisecond);
}

void out_of_memory(const Arguments& /*unused*/) {
  use_gpu();
  check(cuMemFree(device_memory(32 << 20)));
  device_memory(64 << 20);
  CUdeviceptr address = 0;
  std::printf("%d\n", cuMemAlloc(&address, std::size_t{1} << 40));  // too much
}

}  // namespace

Cases rule_cases() {
  return {{"routes", routes},
          {"future-form", future_form},
          {"copies", copies},
          {"captures", captures},
          {"dependents", dependents},
          {"dependents-apart", dependents_apart},
          {"overtaken", overtaken},
          {"lifetimes", lifetimes},
          {"profiler-api", profiler_api},
          {"out-of-memory", out_of_memory}};
}

}  // namespace light
