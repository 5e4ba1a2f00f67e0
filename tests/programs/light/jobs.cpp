// Jobs whose times and lines are known.

#include <alloca.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <sys/resource.h>

#include <algorithm>
#include <iostream>

#include "tests/programs/light/light.h"

namespace light {
namespace {

/// Adds up what was asked of each kernel, and prints that at the end.
struct Totals {
  ~Totals() {
    for (const auto& [name, total] : times) std::printf("%s %ld\n", name.c_str(), total);
  }
  Time operator()(const char* name, Time length) { return times[name] += length, length; }

  std::map<std::string, Time> times;
};

/// 40 steps in which the GPU is the bottleneck. The products have four lengths from one line, as a backward pass has,
/// and the exchange on a second stream takes longer in each step. Arguments plant faults: item, loader and freak.
void training(const Arguments& planted) {
  const auto has = [&](const char* fault) { return std::ranges::count(planted, fault) > 0; };
  use_gpu();
  const Kernel product("product");
  const Kernel attention("attention");
  const Kernel norm("norm");
  const Kernel add("add");
  const Kernel exchange("ncclDevKernel_AllReduce");
  CUstream side = new_stream();
  CUevent computed = new_event();
  CUevent exchanged = new_event();
  const CUdeviceptr values = device_memory(4 << 20);
  void* host = pinned_memory(4 << 20);
  nvtxNameCuStreamA(side, "exchanges");
  Totals ask;
  for (int step = 1; step <= 40; ++step) {
    nvtxRangePushA("step");
    if (has("loader")) sleep_for(15 * kMillisecond);
    check(cuMemcpyHtoDAsync(values, host, 4 << 20, nullptr));  // batch
    for (int layer = 0; layer < 48; ++layer) {
      const bool is_freak = has("freak") && step == 30 && layer == 40;
      LAUNCH(norm, ask("norm", is_freak ? 600 * kMillisecond : 12 * kMicrosecond), nullptr);  // norm
      LAUNCH(product, ask("product", (30 + 40 * (layer % 4)) * kMicrosecond), nullptr);       // product
      LAUNCH(attention, ask("attention", 60 * kMicrosecond), nullptr);
      LAUNCH(add, ask("add", 8 * kMicrosecond), nullptr);
      if (has("item")) check(cuMemcpyDtoHAsync(host, values, 4, nullptr));
      if (has("item")) check(cuStreamSynchronize(nullptr));  // item
      if (has("item")) compute_for(60 * kMicrosecond);
    }
    check(cuEventRecord(computed, nullptr));
    check(cuStreamWaitEvent(side, computed, 0));
    LAUNCH(exchange, ask("ncclDevKernel_AllReduce", (200 + 20 * step) * kMicrosecond), side);
    check(cuEventRecord(exchanged, side));
    check(cuStreamWaitEvent(nullptr, exchanged, 0));
    LAUNCH(add, ask("add", 8 * kMicrosecond), nullptr);  // update
    check(cuStreamSynchronize(nullptr));
    nvtxRangePop();
  }
}

/// The CPU is the bottleneck, so each kernel finds its stream idle. An argument gives the number of steps.
void launch_bound(const Arguments& arguments) {
  const int steps = arguments.empty() ? 40 : std::stoi(arguments[0]);
  use_gpu();
  const Kernel product("product");
  const Kernel norm("norm");
  const Kernel add("add");
  Totals ask;
  for (int step = 0; step < steps; ++step) {
    for (int layer = 0; layer < 60; ++layer) {
      LAUNCH(product, ask("product", 18 * kMicrosecond), nullptr);
      compute_for(25 * kMicrosecond);
      LAUNCH(norm, ask("norm", 9 * kMicrosecond), nullptr);
      compute_for(25 * kMicrosecond);
      LAUNCH(add, ask("add", 5 * kMicrosecond), nullptr);
      compute_for(25 * kMicrosecond);
    }
    check(cuCtxSynchronize());
  }
}

/// A backward pass as cuBLAS launches it on Hopper. Every product is a dependent launch, with one grid and one stack,
/// and one in 25 is far longer than the rest.
void backward(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel cast("cast");
  const Kernel scale("scale");
  const Kernel product("product");
  Totals ask;
  for (int step = 0; step < 40; ++step) {
    for (int layer = 0; layer < 25; ++layer) {
      const unsigned size = layer == 0 ? 2 : 1;
      check(launch_grid(cast, 1100 * size, ask("cast", 30 * kMicrosecond * size), false));
      check(launch_grid(scale, 1100, ask("scale", 20 * kMicrosecond), false));
      check(launch_grid(cast, 1100 * size, ask("cast", 30 * kMicrosecond * size), false));
      check(launch_grid(product, 132, ask("product", (layer == 0 ? 600 : 25) * kMicrosecond), true));
    }
    check(cuCtxSynchronize());
  }
}

/// Each step is one chain of dependent launches, as XLA makes them where it uses no graph.
void chained(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel quick("quick");
  const Kernel slow("slow");
  check(launch_grid(quick, 1, 0, true));
  for (int step = 0; step < 30; ++step) {
    for (int layer = 0; layer < 2; ++layer) {
      check(launch_grid(slow, 132, 5 * kMillisecond, true));
      check(launch_grid(quick, 132, kMillisecond, true));
    }
    check(launch_grid(quick, 1, 0, false));
    check(cuCtxSynchronize());
  }
}

/// Kernels that end sooner than a slow CPU can record an event after them, and dependent launches that find them ended.
void brief(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel add("add");
  const Kernel norm("norm");
  const Kernel product("product");
  Totals ask;
  for (int turn = 0; turn < 6000; ++turn) {
    check(launch_grid(add, 8, ask("add", 1500), false));
    compute_for(20 * kMicrosecond);
    check(launch_grid(norm, 8, ask("norm", 2500), false));
    compute_for(20 * kMicrosecond);
    if (turn % 2 == 0) check(launch_grid(product, 132, ask("product", 6000), true));
    compute_for(20 * kMicrosecond);
  }
  check(cuCtxSynchronize());
}

/// A short kernel that always follows a copy to the host, as the first of a token does.
void after_copies(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel embed("embed");
  const CUdeviceptr token = device_memory(8);
  void* host = pinned_memory(8);
  Totals ask;
  for (int turn = 0; turn < 4000; ++turn) {
    LAUNCH(embed, ask("embed", 7 * kMicrosecond), nullptr);
    compute_for(20 * kMicrosecond);
    check(cuMemcpyDtoHAsync(host, token, 8, nullptr));
    check(cuStreamSynchronize(nullptr));
    compute_for(20 * kMicrosecond);
  }
}

/// A step has 32 launches, each with a grid of its own, so marks fall due before the same two in every step.
void periodic(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel part("part");
  for (int step = 0; step < 6; ++step) {
    for (unsigned blocks = 1; blocks <= 32; ++blocks)
      check(launch_grid(part, blocks, blocks == 1 ? 5 * kMillisecond : 5 * kMicrosecond, false));
  }
  check(cuCtxSynchronize());
}

/// Each token replays a graph, and reads its result.
void decoding(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel layer("layer");
  const Kernel pick("pick");
  CUstream stream = new_stream();
  const CUdeviceptr token = device_memory(8);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int left = 10; left > 0; --left) LAUNCH(layer, 100 * kMicrosecond, stream);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  Totals ask;
  for (int left = 200; left > 0; --left) {
    check(cuGraphLaunch(executable, stream));
    ask("Graph launch", kMillisecond);
    LAUNCH(pick, ask("pick", 10 * kMicrosecond), stream);
    std::uint64_t pageable = 0;
    check(cuMemcpyDtoHAsync(&pageable, token, sizeof pageable, stream));
  }
}

/// Each kernel is launched once, so its launch loads it. An argument gives the shorter one's milliseconds.
void once(const Arguments& arguments) {
  const Time length = (arguments.empty() ? 50 : std::stoll(arguments[0])) * kMillisecond;
  use_gpu();
  Totals ask;
  LAUNCH(Kernel("first"), ask("first", 2 * length), nullptr);
  sleep_for(110 * kMillisecond);
  LAUNCH(Kernel("second"), ask("second", length), nullptr);
  check(cuCtxSynchronize());
}

/// The CPU does other things long after each kernel has ended, and only then waits for it or launches another.
void sleepy(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel waited("waited");
  const Kernel followed("followed");
  Totals ask;
  for (int left = 12; left > 0; --left) {
    for (int more = 30; more > 0; --more) LAUNCH(followed, ask("followed", 40 * kMicrosecond), nullptr);
    sleep_for(10 * kMillisecond);
    LAUNCH(waited, ask("waited", 400 * kMicrosecond), nullptr);
    sleep_for(25 * kMillisecond);
    check(cuCtxSynchronize());
  }
}

/// For each line of its input, it launches 2,000 kernels inside a range of that name, and waits for them.
void on_demand(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel tick("tick");
  std::puts("ready");
  for (std::string name; std::getline(std::cin, name);) {
    nvtxRangePushA(name.c_str());
    for (int left = 2000; left > 0; --left) LAUNCH(tick, 3 * kMicrosecond, nullptr);
    check(cuCtxSynchronize());
    nvtxRangePop();
    std::puts("done");
  }
}

[[gnu::noinline]] void launch_below(const Kernel& kernel, std::size_t bytes) {
  *static_cast<volatile char*>(alloca(bytes)) = 0;
  LAUNCH(kernel, 0, nullptr);
}

/// Two lines launch through one function, each often enough for its stack to be remembered.
void hot_lines(const Arguments& /*unused*/) {
  use_gpu();
  const Kernel left("left");
  const Kernel right("right");
  for (int turn = 0; turn < 600; ++turn) {
    const std::size_t bytes = turn < 500 ? 16 : 16 * static_cast<std::size_t>(1 + turn % 7);
    if (turn < 100 || turn >= 200) launch_below(left, bytes);
    if (turn >= 100) launch_below(right, bytes);
  }
  check(cuCtxSynchronize());
}

std::int64_t cpu_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// So many empty launches, of so many shapes. After each tenth it prints the most memory that it has had, and what a
/// launch has cost its own thread and all threads.
void flood(const Arguments& arguments) {
  const std::int64_t tenth = std::stoll(arguments.at(0)) / 10;
  const std::int64_t shapes = std::stoll(arguments.at(1));
  use_gpu();
  const Kernel empty("empty");
  Parameters parameters;
  void** list = parameters.list();
  for (std::int64_t launched = 0; launched < 10 * tenth;) {
    const std::int64_t own = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    const std::int64_t all = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    for (const std::int64_t end = launched + tenth; launched < end; ++launched)
      check(cuLaunchKernel(empty.function, static_cast<unsigned>(1 + launched % shapes), 1, 1, 32, 1, 1, 0, nullptr,
                           list, nullptr));
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%ld %ld %ld\n", usage.ru_maxrss * 1024, (cpu_time(CLOCK_THREAD_CPUTIME_ID) - own) / tenth,
                (cpu_time(CLOCK_PROCESS_CPUTIME_ID) - all) / tenth);
  }
  check(cuCtxSynchronize());
}

}  // namespace

Cases job_cases() {
  return {{"training", training},        {"launch-bound", launch_bound},
          {"decoding", decoding},        {"once", once},
          {"hot-lines", hot_lines},      {"sleepy", sleepy},
          {"on-demand", on_demand},      {"flood", flood},
          {"backward", backward},        {"brief", brief},
          {"chained", chained},          {"periodic", periodic},
          {"after-copies", after_copies}};
}

}  // namespace light
