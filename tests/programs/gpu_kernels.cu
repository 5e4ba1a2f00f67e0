// Kernels to look into on a real GPU, by way of the runtime.

#include <cuda_profiler_api.h>

#include <array>
#include <chrono>
#include <csignal>
#include <future>
#include <thread>
#include <utility>

#include "examples/cuda_check.h"
#include "tests/programs/cases.h"
#include "tests/programs/kernels.cu"

// Each side is too long to be predicated, and cannot be worked out ahead.
__global__ void diverge(volatile int* values, int rounds) {
  if (threadIdx.x % 4 == 0) {
    for (int round = 0; round < rounds; ++round) values[threadIdx.x] = round;  // A quarter of the threads.
  } else {
    for (int round = rounds; round > 0; --round) values[64 + threadIdx.x] = round;  // The rest.
  }
}

__global__ void chase(const unsigned* links, unsigned* ends, int hops) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  for (int hop = 0; hop < hops; ++hop) at = links[at];  // The hot line.
  ends[threadIdx.x] = at;
}

__global__ void shuffle(unsigned* links) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  links[at] = (at * 1664525 + 1013904223) % (gridDim.x * blockDim.x);
}

__global__ void fetch(cudaTextureObject_t texture, float* value) { *value = tex1Dfetch<float>(texture, 0); }

template <int Number>
__global__ void numbered(int* value) {
  *value = Number;
}

namespace {

template <class Value>
Value* allocate(std::size_t count) {
  Value* values = nullptr;
  check(cudaMalloc(&values, count * sizeof(Value)));
  check(cudaMemset(values, 1, count * sizeof(Value)));
  return values;
}

/// Prints how many seconds `work` takes, the second time.
template <class Work>
void print_time(const Work& work) {
  work();
  check(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  work();
  check(cudaDeviceSynchronize());
  std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

void divergent(const Arguments& arguments) {
  for (std::size_t resets = 0; resets <= arguments.size(); ++resets) {
    if (resets > 0) check(cudaDeviceReset());
    diverge<<<1, 64>>>(allocate<int>(128), 10);
  }
}

void divergent_in_graph(const Arguments& /*unused*/) {
  int* values = allocate<int>(128);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  diverge<<<1, 64, 0, cudaStreamPerThread>>>(values, 10);
  check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  check(cudaGraphInstantiate(&ready, graph, 0));
  for (int left = 3; left > 0; --left) check(cudaGraphLaunch(ready, cudaStreamPerThread));
}

void chase_links() {
  constexpr unsigned kLinks = 1 << 26;
  auto* links = allocate<unsigned>(kLinks);
  auto* ends = allocate<unsigned>(256);
  shuffle<<<kLinks / 256, 256>>>(links);
  print_time([&] {
    for (int left = 50; left > 0; --left) chase<<<1024, 256>>>(links, ends, 1000);
  });
}

void hot(const Arguments& arguments) {
  for (std::size_t resets = 0; resets <= arguments.size(); ++resets) {
    if (resets > 0) check(cudaDeviceReset());
    chase_links();
  }
}

void hot_between_pauses(const Arguments& /*unused*/) {
  chase_links();
  check(cudaProfilerStart());
  chase_links();
  check(cudaProfilerStop());
  chase_links();
}

void hot_and_killed(const Arguments& /*unused*/) {
  chase_links();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  std::raise(SIGKILL);
}

template <int... Numbers>
void launch_each_often(int* value, std::integer_sequence<int, Numbers...> /*unused*/) {
  for (const auto kernel : {numbered<Numbers>...}) {
    for (int left = 300; left > 0; --left) kernel<<<1, 1, 0, cudaStreamPerThread>>>(value);
  }
}

/// Two threads keep coming to kernels that have not run before, while a third allocates, copies and waits.
void many(const Arguments& /*unused*/) {
  const auto work = [value = allocate<int>(1)] { launch_each_often(value, std::make_integer_sequence<int, 48>()); };
  std::array launching = {std::async(std::launch::async, work), std::async(std::launch::async, work)};
  while (launching[0].wait_for(std::chrono::microseconds(200)) != std::future_status::ready) {
    int* values = allocate<int>(1);
    int value = 0;
    check(cudaMemcpy(&value, values, sizeof value, cudaMemcpyDeviceToHost));
    check(cudaDeviceSynchronize());
    check(cudaFree(values));
  }
}

void variables(const Arguments& /*unused*/) {
  const float three = 3;
  const int forty = 40;
  check(cudaMemcpyToSymbol(factor, &three, sizeof three));
  check(cudaMemcpyToSymbol(scalings, &forty, sizeof forty));
  scale<<<1, 1>>>(Span{'s', allocate<float>(100), 100}, allocate<int>(1));
}

void gigabyte(const Arguments& /*unused*/) {
  constexpr unsigned kLinks = 1 << 28;
  shuffle<<<kLinks / 256, 256>>>(allocate<unsigned>(kLinks));
}

void pooled(const Arguments& /*unused*/) {
  std::array<float*, 3> arrays{};
  check(cudaMallocAsync(arrays.data(), 4096, nullptr));
  check(cudaMalloc(&arrays[1], 4096));
  check(cudaMallocHost(&arrays[2], 4096));
  for (float* each : arrays) check(cudaMemset(each, 63, 4096));
  add<<<4, 256>>>(arrays[0], arrays[1], arrays[2], 1024);
}

void textured(const Arguments& /*unused*/) {
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {allocate<float>(64), cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat), 256};
  const cudaTextureDesc description{};
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  fetch<<<1, 1>>>(texture, allocate<float>(1));
}

void launches(const Arguments& /*unused*/) {
  print_time([] {
    for (int left = 100'000; left > 0; --left) walk<<<1, 1>>>(nullptr);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const int status = run_case({{"divergent", divergent},
                               {"graph", divergent_in_graph},
                               {"hot", hot},
                               {"hot-between-pauses", hot_between_pauses},
                               {"hot-and-killed", hot_and_killed},
                               {"many", many},
                               {"variables", variables},
                               {"gigabyte", gigabyte},
                               {"pooled", pooled},
                               {"textured", textured},
                               {"launches", launches}},
                              argc, argv);
  check(cudaDeviceSynchronize());
  return status;
}
