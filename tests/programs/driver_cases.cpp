// Programs that use only the driver's API, so that they run on a real GPU and on tests/stand_in/driver.cpp alike.
// Each takes a file with the kernels of kernels.cu, and prints what it computed.

#include <cuda.h>
#include <cudaProfiler.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <numeric>
#include <optional>
#include <sstream>
#include <utility>

#include "tests/programs/cases.h"
#include "tests/programs/kernel_arguments.h"

namespace {

void check(CUresult result, int line = __builtin_LINE()) {
  if (result == CUDA_SUCCESS) return;
  std::printf("error %d on line %d\n", static_cast<int>(result), line);
  std::exit(EXIT_FAILURE);
}

class Gpu {
 public:
  explicit Gpu(const std::string& file) {
    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    load(file);
  }

  void load(const std::string& file) {
    std::ostringstream image;
    image << std::ifstream(file).rdbuf();
    check(cuModuleLoadData(&module, image.str().c_str()));
  }

  template <class... Values>
  void launch(const std::string& kernel, unsigned grid, unsigned block, Values... values) const {
    CUfunction function = nullptr;
    check(cuModuleGetFunction(&function, module, kernel.c_str()));
    std::array<void*, sizeof...(values) + 1> arguments = {static_cast<void*>(&values)...};
    check(cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream, arguments.data(), nullptr));
  }

  CUdeviceptr variable(const char* name) const {
    CUdeviceptr address = 0;
    std::size_t size = 0;
    check(cuModuleGetGlobal(&address, &size, module, name));
    return address;
  }

  CUmodule module = nullptr;
  CUstream stream = nullptr;
};

template <class Value>
CUdeviceptr upload(const std::vector<Value>& values, CUdeviceptr address = 0) {
  if (address == 0) check(cuMemAlloc(&address, values.size() * sizeof(Value)));
  check(cuMemcpy(address, reinterpret_cast<CUdeviceptr>(values.data()), values.size() * sizeof(Value)));
  return address;
}

template <class Value>
Value download(CUdeviceptr address) {
  Value value{};
  check(cuMemcpy(reinterpret_cast<CUdeviceptr>(&value), address, sizeof value));
  return value;
}

template <class Value>
Value* as_pointer(CUdeviceptr address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// COUNT [TIMES]: 0, 1, 2... plus 0.5, and each later time, that sum plus 0.5.
void add(const Arguments& arguments) {
  const Gpu gpu(arguments.at(0));
  const int count = std::stoi(arguments.at(1));
  std::vector<float> values(static_cast<std::size_t>(count));
  CUdeviceptr sums = upload(values);
  const CUdeviceptr halves = upload(std::vector(values.size(), 0.5F));
  std::iota(values.begin(), values.end(), 0.0F);
  CUdeviceptr left = upload(values);
  for (int times = arguments.size() > 2 ? std::stoi(arguments[2]) : 1; times > 0; --times, std::swap(left, sums))
    gpu.launch("add", static_cast<unsigned>(count + 255) / 256, 256, left, halves, sums, count);
  std::printf("%g\n", download<float>(left + sizeof(float)));
}

/// Three arrays in one allocation, as a framework has them.
void pooled(const Arguments& arguments) {
  const Gpu gpu(arguments.at(0));
  const CUdeviceptr pool = upload(std::vector<float>{1, 2, 10, 20, 0, 0});
  gpu.launch("add", 1, 32, pool, pool + 8, pool + 16, 2);
  std::printf("%g\n", download<float>(pool + 20));
}

void scale(const Arguments& arguments) {
  const Gpu gpu(arguments.at(0));
  upload(std::vector{3.0F}, gpu.variable("factor"));
  upload(std::vector{40}, gpu.variable("scalings"));
  const CUdeviceptr values = upload(std::vector<float>{1, 2, 3});
  gpu.launch("scale", 1, 1, Span{'s', as_pointer<float>(values), 3}, gpu.variable("scalings"));
  std::printf("%g\n", download<float>(values + 8));
}

/// Each node has an allocation of its own, and one more allocation is not on the list.
void walk(const Arguments& arguments) {
  const Gpu gpu(arguments.at(0));
  const CUdeviceptr last = upload(std::vector{Node{nullptr, 1}});
  upload(std::vector<char>(1000));
  CUdeviceptr first = last;
  for (int value = 2; value <= 5; ++value) first = upload(std::vector{Node{as_pointer<Node>(first), value}});
  gpu.launch("walk", 1, 1, first);
  std::printf("%d\n", download<Node>(last).value);
}

/// Walks a million nodes twice. With "unload", each walk's module goes as soon as it has ended.
void long_walks(const Arguments& arguments) {
  Gpu gpu(arguments.at(0));
  std::vector<Node> nodes(1'000'000);
  const CUdeviceptr list = upload(nodes);
  for (std::size_t next = 1; next < nodes.size(); ++next) nodes[next - 1].next = as_pointer<Node>(list) + next;
  upload(nodes, list);
  for (int left = 2; left > 0; --left) {
    gpu.launch("walk", 1, 1, list);
    check(cuCtxSynchronize());
    if (arguments.back() != "unload") continue;
    check(cuModuleUnload(gpu.module));
    gpu.load(arguments[0]);
  }
}

void in_graph(const Arguments& arguments) {
  Gpu gpu(arguments.at(0));
  const CUdeviceptr list = upload(std::vector{Node{nullptr, 1}});
  CUgraph graph = nullptr;
  check(cuStreamCreate(&gpu.stream, CU_STREAM_NON_BLOCKING));
  check(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  gpu.launch("walk", 1, 1, list);
  check(cuStreamEndCapture(gpu.stream, &graph));
  gpu.launch("walk", 1, 1, list);
  check(cuCtxSynchronize());
}

/// A capture that is begun twice, and is ended only by its stream's destruction.
void abandoned_graph(const Arguments& arguments) {
  Gpu gpu(arguments.at(0));
  const CUdeviceptr list = upload(std::vector{Node{nullptr, 1}});
  check(cuStreamCreate(&gpu.stream, CU_STREAM_NON_BLOCKING));
  check(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  if (cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS) check(CUDA_ERROR_UNKNOWN);
  gpu.launch("walk", 1, 1, list);
  check(cuStreamDestroy(std::exchange(gpu.stream, nullptr)));
  gpu.launch("walk", 1, 1, list);
  check(cuCtxSynchronize());
}

/// Each word is a kernel to launch with null pointers, another file to load, or one of the steps below.
void steps(const Arguments& arguments) {
  std::optional<Gpu> gpu(arguments.at(0));
  const auto reset = [&] {
    check(cuDevicePrimaryCtxReset(0));
    gpu.emplace(arguments[0]);
  };
  const auto leave_context = [&] {
    CUcontext other = nullptr;
    check(cuStreamCreate(&gpu->stream, CU_STREAM_NON_BLOCKING));
    check(cuDevicePrimaryCtxRetain(&other, 1));
    check(cuCtxSetCurrent(other));
  };
  const std::map<std::string, std::function<void()>> actions = {
      {"leave_context", leave_context},
      {"exit_on_signal", [] { std::signal(SIGUSR1, [](int) { std::exit(3); }); }},
      {"unload", [&] { check(cuModuleUnload(gpu->module)); }},
      {"reset", reset},
      {"start", [] { check(cuProfilerStart()); }},
      {"stop", [] { check(cuProfilerStop()); }},
      {"wait", [] { check(cuCtxSynchronize()); }},
      {"sleep", [] { ::sleep(1); }},
      {"_exit", [] { ::_exit(0); }},
      {"terminate", [] { std::raise(SIGTERM); }},
      {"abort", [] { std::abort(); }},
      {"kill", [] { std::raise(SIGKILL); }}};
  for (const std::string& step : Arguments(arguments.begin() + 1, arguments.end())) {
    if (actions.contains(step))
      actions.at(step)();
    else if (step.find('/') != std::string::npos)
      gpu->load(step);
    else
      gpu->launch(step, 1, 32, nullptr, nullptr, nullptr, 0);
  }
  std::puts("done");
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"add", add},
                   {"pooled", pooled},
                   {"scale", scale},
                   {"walk", walk},
                   {"long_walks", long_walks},
                   {"graph", in_graph},
                   {"abandoned_graph", abandoned_graph},
                   {"steps", steps}},
                  argc, argv);
}
