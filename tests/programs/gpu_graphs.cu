// Programs for a real GPU that use graphs, events and every kind of allocation.
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "tests/programs/cases.h"
#include "tests/programs/gpu_driver.h"
#include "tests/programs/spin.h"

__global__ void add(int* sum, int more) { *sum += more; }
__global__ void linger(std::uint64_t nanoseconds) { spin_for(nanoseconds); }
__global__ void add_slowly(volatile int* sum) {
  const int before = *sum;
  spin_for(20'000'000);
  *sum = before + 1;
}
__global__ void go_on_below(cudaGraphConditionalHandle loop, const int* sum, int limit) {
  cudaGraphSetConditional(loop, *sum < limit ? 1 : 0);
}

__global__ void let_the_next_start(std::uint64_t nanoseconds) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  spin_for(nanoseconds);
}

#if CUDART_VERSION < 13000
#define cudaGraphAddNode cudaGraphAddNode_v2
#endif

namespace {

constexpr std::uint64_t kMillisecond = 1'000'000;

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

/// A stream, and a sum on the device that is printed at the end.
struct Bench {
  Bench() {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&sum, 2 * sizeof *sum));
    check(cudaMemsetAsync(sum, 0, sizeof *sum, stream));
  }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() {
    int result = 0;
    check(cudaMemcpyAsync(&result, sum, sizeof result, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    std::printf("sum %d\n", result);
  }

  void add_in(const char* name, int more = 1) const {
    const Range range(name);
    add<<<1, 1, 0, stream>>>(sum, more);
  }

  cudaGraph_t capture(const std::function<void()>& work) const {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    check(cudaStreamEndCapture(stream, &graph));
    return graph;
  }

  void replay(cudaGraphExec_t ready, int times) const {
    for (; times > 0; --times) {
      const Range range("replay");
      check(cudaGraphLaunch(ready, stream));
    }
  }

  cudaStream_t stream = nullptr;
  int* sum = nullptr;
};

cudaGraphExec_t instantiate(cudaGraph_t graph) {
  const Range range("instantiate");
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph));
  check(cudaGraphDestroy(graph));
  return ready;
}

cudaGraphExec_t model(const Bench& bench) {
  return instantiate(bench.capture([&] {
    const Range range("model");
    bench.add_in("layer");
    bench.add_in("layer");
    const Range head("head");
    check(cudaMemsetAsync(bench.sum + 1, 0, sizeof(int), bench.stream));
    check(cudaMemcpyAsync(bench.sum + 1, bench.sum, sizeof(int), cudaMemcpyDeviceToDevice, bench.stream));
  }));
}

void layers(const Arguments& /*unused*/) {
  const Bench bench;
  cudaGraphExec_t ready = model(bench);
  bench.replay(ready, 3);
  check(cudaGraphExecDestroy(ready));
}

void updated(const Arguments& /*unused*/) {
  const Bench bench;
  cudaGraphExec_t ready = instantiate(bench.capture([&] { bench.add_in("old"); }));
  linger<<<1, 1, 0, bench.stream>>>(20 * kMillisecond);  // So that the first launches run after the update.
  bench.replay(ready, 2);
  cudaGraphExecUpdateResultInfo result{};
  check(cudaGraphExecUpdate(ready, bench.capture([&] { bench.add_in("new", 10); }), &result));
  bench.replay(ready, 2);
}

/// One graph is launched on two streams, with nothing between them but the driver's own order. Then another is changed
/// between its launches.
void reused(const Arguments& /*unused*/) {
  const Bench bench;
  const Bench other;
  check(cudaDeviceSynchronize());
  cudaGraphExec_t slow = instantiate(bench.capture([&] { add_slowly<<<1, 1, 0, bench.stream>>>(bench.sum); }));
  for (cudaStream_t stream : {bench.stream, other.stream, bench.stream}) check(cudaGraphLaunch(slow, stream));
  check(cudaDeviceSynchronize());

  cudaGraph_t graph = bench.capture([&] {
    bench.add_in("switched", 100);
    bench.add_in("kept", 1000);
  });
  cudaGraphNode_t node = nullptr;
  std::size_t count = 1;
  check(cudaGraphGetRootNodes(graph, &node, &count));
  cudaGraphExec_t ready = instantiated(graph);
  bench.replay(ready, 2);
  check(cudaGraphNodeSetEnabled(ready, node, 0));
  bench.replay(ready, 2);
}

/// Prints the nanoseconds of the usual launch of a graph of 300 nodes.
void usual_launch(const Arguments& /*unused*/) {
  const Bench bench;
  cudaGraphExec_t ready = instantiate(bench.capture([&] {
    for (int left = 300; left > 0; --left) linger<<<1, 1, 0, bench.stream>>>(1500);
  }));
  std::vector<std::chrono::nanoseconds> times(200);
  for (std::chrono::nanoseconds& time : times) {
    const auto start = std::chrono::steady_clock::now();
    check(cudaGraphLaunch(ready, bench.stream));
    check(cudaStreamSynchronize(bench.stream));
    time = std::chrono::steady_clock::now() - start;
  }
  std::sort(times.begin(), times.end());
  std::printf("%ld\n", times[times.size() / 2].count());
}

void conditional(const Arguments& /*unused*/) {
  const Bench bench;
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  cudaGraphNode_t child = nullptr;
  check(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, bench.capture([&] {
    check(cudaMemsetAsync(bench.sum, 0, sizeof(int), bench.stream));
    bench.add_in("child");
  })));
  cudaGraphNodeParams loop{};
  loop.type = cudaGraphNodeTypeConditional;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  check(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph, &child, nullptr, 1, &loop));
  check(cudaStreamBeginCaptureToGraph(bench.stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  bench.add_in("body");
  go_on_below<<<1, 1, 0, bench.stream>>>(loop.conditional.handle, bench.sum, 4);
  check(cudaStreamEndCapture(bench.stream, loop.conditional.phGraph_out));
  bench.replay(instantiate(graph), 2);
}

void dependent(const Arguments& /*unused*/) {
  const Bench bench;
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, bench.stream, &early, 1};
  const auto pair = [&] {
    for (int left = 2; left > 0; --left) check(cudaLaunchKernelEx(&config, let_the_next_start, 5 * kMillisecond));
  };
  pair();
  bench.replay(instantiate(bench.capture(pair)), 1);
}

/// Replays a graph for each line of its input, which it then prints. "new" makes another graph first.
void steps(const Arguments& /*unused*/) {
  const Bench bench;
  cudaGraphExec_t ready = model(bench);
  for (std::string line; std::getline(std::cin, line); std::puts(line.c_str())) {
    if (line == "new") ready = model(bench);
    const Range range(line.c_str());
    check(cudaGraphLaunch(ready, bench.stream));
    check(cudaStreamSynchronize(bench.stream));
  }
}

void hang(const Arguments& /*unused*/) {
  const Bench bench;
  cudaGraphExec_t slow = instantiate(bench.capture([&] { linger<<<1, 1, 0, bench.stream>>>(2000 * kMillisecond); }));
  bench.replay(model(bench), 2);
  bench.replay(slow, 1);
  std::puts("launched");
}

void waits(const Arguments& /*unused*/) {
  const Bench first;
  const Bench second;
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  // Loaded now, since loading a kernel waits for those that are running.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, let_the_next_start));
  linger<<<1, 1, 0, first.stream>>>(20 * kMillisecond);
  check(cudaEventRecord(event, first.stream));
  let_the_next_start<<<1, 1, 0, first.stream>>>(20 * kMillisecond);
  check(cudaStreamWaitEvent(second.stream, event));
  check(cudaEventSynchronize(event));
  check(cudaStreamSynchronize(first.stream));
  linger<<<1, 1, 0, second.stream>>>(20 * kMillisecond);
  check(cudaDeviceSynchronize());
}

/// Copies between two contexts, of which the second is made late.
void peers(const Arguments& /*unused*/) {
  const Bench bench;
  CUcontext first = nullptr;
  CUcontext second = nullptr;
  void* there = nullptr;
  CALL_DRIVER(cuCtxGetCurrent, &first);
  driver<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&second, 0, 0);
  check(cudaMalloc(&there, sizeof(int)));
  CALL_DRIVER(cuCtxSetCurrent, first);
  bench.add_in("before");
  CALL_DRIVER(cuMemcpyPeer, reinterpret_cast<CUdeviceptr>(there), second, reinterpret_cast<CUdeviceptr>(bench.sum),
              first, sizeof(int));
  check(cudaMemcpy(there, bench.sum, sizeof(int), cudaMemcpyDefault));
}

/// The memory that it holds goes 64, 96, 32, 48, 32 and 0 MiB.
void memory(const Arguments& /*unused*/) {
  constexpr std::size_t kMebibyte = 1 << 20;
  void* first = nullptr;
  void* second = nullptr;
  void* pinned = nullptr;
  check(cudaMalloc(&first, 64 * kMebibyte));
  check(cudaMallocHost(&pinned, kMebibyte));
  check(cudaMallocAsync(&second, 32 * kMebibyte, nullptr));
  check(cudaFree(first));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  driver<decltype(cuMemCreate)>("cuMemCreate")(&handle, 16 * kMebibyte, &properties, 0);
  driver<decltype(cuMemRelease)>("cuMemRelease")(handle);
  check(cudaFreeAsync(second, nullptr));
  check(cudaDeviceSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"layers", layers},
                   {"updated", updated},
                   {"reused", reused},
                   {"usual-launch", usual_launch},
                   {"conditional", conditional},
                   {"dependent", dependent},
                   {"steps", steps},
                   {"hang", hang},
                   {"waits", waits},
                   {"peers", peers},
                   {"memory", memory}},
                  argc, argv);
}
