// The benchmark's native workloads.
//
//   loops REQUESTS REPLIES   answers each line of one pipe, a workload's name, with its nanoseconds and its repetitions
//   loops LAUNCHES           launches that many empty kernels, and prints its peak resident bytes and the monotonic
//   clock

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <future>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "examples/cuda_check.h"

/// Many of PyTorch's kernels take a structure like this by value, of up to several kilobytes.
struct Strides {
  std::array<long, 128> values;
};

__global__ void empty() {}
__global__ void scalars(const float* /*a*/, const float* /*b*/, float* /*c*/, int* /*d*/, long /*step*/, int /*rows*/,
                        int /*columns*/, float /*scale*/) {}
__global__ void structure(float* /*c*/, long /*step*/, Strides /*strides*/) {}

namespace {

using Clock = std::chrono::steady_clock;

struct Turn {
  std::chrono::nanoseconds time{};
  long repetitions = 0;
};

template <class LaunchOne>
Turn repeat(long count, cudaStream_t stream, LaunchOne launch_one) {
  const Clock::time_point start = Clock::now();
  for (long done = 0; done < count; ++done) launch_one(done);
  check(cudaStreamSynchronize(stream));
  return {Clock::now() - start, count};
}

Turn launch(long count, cudaStream_t stream = nullptr) {
  return repeat(count, stream, [stream](long /*step*/) { empty<<<1, 1, 0, stream>>>(); });
}

/// One argument differs at every launch, so that a recorder gains nothing from repeats.
Turn launch_with_arguments(long count, bool large) {
  static float* const data = [] {
    float* allocated = nullptr;
    check(cudaMalloc(&allocated, 1 << 20));
    return allocated;
  }();
  Strides strides{};
  std::iota(strides.values.begin(), strides.values.end(), 1000);
  if (large) return repeat(count, nullptr, [&](long step) { structure<<<1, 1>>>(data, step, strides); });
  return repeat(count, nullptr,
                [](long step) { scalars<<<1, 1>>>(data, data + 1024, data + 2048, nullptr, step, 640, 480, 0.1F); });
}

/// A repetition is a node.
Turn replay_graph() {
  constexpr long kNodes = 500;
  constexpr long kReplays = 200;
  static auto* const graph = [] {
    cudaGraph_t captured = nullptr;
    cudaGraphExec_t ready = nullptr;
    check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    for (long node = 0; node < kNodes; ++node) empty<<<1, 1, 0, cudaStreamPerThread>>>();
    check(cudaStreamEndCapture(cudaStreamPerThread, &captured));
    check(cudaGraphInstantiate(&ready, captured));
    return ready;
  }();
  const Clock::time_point start = Clock::now();
  for (long done = 0; done < kReplays; ++done) check(cudaGraphLaunch(graph, cudaStreamPerThread));
  check(cudaDeviceSynchronize());
  return {Clock::now() - start, kNodes * kReplays};
}

/// Runs for a fixed time, since the tools differ tenfold. That is long enough to fill cutape's buffers several times.
Turn push_and_pop() {
  constexpr int kBatch = 2000;
  const Clock::time_point start = Clock::now();
  Turn turn;
  for (; turn.time < std::chrono::milliseconds(40); turn.time = Clock::now() - start) {
    for (int pair = 0; pair < kBatch; ++pair) {
      nvtxRangePushA("aten::scaled_dot_product");
      nvtxRangePop();
    }
    turn.repetitions += kBatch;
  }
  return turn;
}

Turn on_threads(std::size_t threads, Turn (*work)()) {
  std::vector<std::future<Turn>> running(threads);
  std::generate(running.begin(), running.end(), [&] { return std::async(std::launch::async, work); });
  Turn total;
  for (std::future<Turn>& each : running) {
    const Turn turn = each.get();
    total = {total.time + turn.time, total.repetitions + turn.repetitions};
  }
  return total;
}

Turn take_turn(const std::string& name) {
  if (name == "launches") return launch(10'000);
  if (name == "eight-arguments" || name == "large-argument")
    return launch_with_arguments(10'000, name == "large-argument");
  if (name == "launches-8") return on_threads(8, [] { return launch(4'000, cudaStreamPerThread); });
  return name == "graph" ? replay_graph() : on_threads(name == "nvtx-8" ? 8 : 1, push_and_pop);
}

long peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  long kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2) {
    launch(std::stol(argv[1]));
    std::cout << peak_resident_bytes() << ' ' << std::chrono::nanoseconds(Clock::now().time_since_epoch()).count()
              << '\n';
    return EXIT_SUCCESS;
  }
  if (argc != 3) return EXIT_FAILURE;
  std::ifstream requests(argv[1]);
  std::ofstream replies(argv[2]);
  for (std::string name; std::getline(requests, name);) {
    const Turn turn = take_turn(name);
    replies << turn.time.count() << ' ' << turn.repetitions << '\n' << std::flush;
  }
}
