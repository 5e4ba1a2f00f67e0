#include "injection/pytorch/torch_operators.h"

#include <filesystem>
#include <thread>
#include <utility>

#include "base/dynamic_library.h"
#include "injection/pytorch/forward_stacks.h"
#include "tests/support/catch.h"

namespace cutape::test {
namespace {

/// A host whose threads are all on the stack `here`, and which keeps no ranges.
struct LendingHost final : recorder::Host, recorder::Ranges, recorder::RangeWriter, recorder::Stacks {
  const settings::Settings& settings() const override { std::abort(); }
  const recorder::Services& services() const override { return provided; }
  recorder::EventSink& sink() override { std::abort(); }
  void await_write(std::chrono::steady_clock::time_point /*deadline*/) override {}
  void set_recording(bool /*on*/) override {}
  void awaited_range_begins() override {}
  void hold_program_requests(const std::function<void()>& /*work*/) override {}

  std::string open_ranges() override { return {}; }
  RangeWriter& writer() override { return *this; }
  tape::DomainId create_domain(std::string_view /*name*/) override { return {}; }
  void push(tape::DomainId /*domain*/, std::string_view /*name*/, std::uint64_t /*key*/) override {}
  void pop(tape::DomainId /*domain*/) override {}
  void run_guarded(void (*run)(const void* work), const void* work) noexcept override { run(work); }

  const tape::StackFrame* current() noexcept override {
    ++reads;
    return here;
  }
  const tape::StackFrame* lend(const tape::StackFrame* stack) noexcept override { return std::exchange(lent, stack); }
  void set_backward_caller(const tape::StackFrame* /*stack*/) noexcept override {}

  recorder::Services provided{.ranges = this, .stacks = this};
  const tape::StackFrame* here = nullptr;
  const tape::StackFrame* lent = nullptr;
  int reads = 0;
};

TEST_CASE("a backward node works for the stack of its forward operator") {
  const auto path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/stand_in_torch/libtorch_cpu.so";
  const Result<DynamicLibrary> torch = DynamicLibrary::load(path);
  REQUIRE(torch);
  using Body = void (*)();
  static const LibraryFunction<std::int64_t(std::size_t, const char*, int, Body)> kCall(*torch, "standInCall");
  static const LibraryFunction<void(const char*, std::uint64_t, std::int64_t, Body)> kRunNode(*torch, "standInRunNode");
  static const std::uint64_t kThread = LibraryFunction<std::uint64_t()>(*torch, "standInThread")();
  static const std::array<tape::StackFrame, 3> kLines{};
  static LendingHost host;
  static std::vector<const tape::StackFrame*> loans;
  static const Body kNoteLoan = [] { loans.push_back(host.lent); };
  pytorch::watch_torch_operators(host);

  // Nodes 0 and 1 are made by one line. Node 2 is a custom function's, which makes node 3 on a line of its own.
  host.here = kLines.data();
  kCall(0, "aten::linear", 1, [] { kCall(0, "aten::addmm", 1, [] {}); });
  kCall(0, "aten::empty", 0, [] {});
  CHECK(host.reads == 1);
  host.here = &kLines[1];
  kCall(0, "MyFunction", 1, [] {
    host.here = &kLines[2];
    kCall(0, "aten::mul", 1, [] {});
    host.here = &kLines[1];
  });

  std::thread([] {
    for (const std::int64_t node : {0, 1, 2, 3, 4, -1}) kRunNode("Backward", kThread, node, kNoteLoan);
    kRunNode("OfAnotherThread", kThread + 1, 0, kNoteLoan);
    kCall(0, "autograd::engine::evaluate_function: MyFunctionBackward", 0, [] {
      kRunNode("MyFunctionBackward", kThread, 2, [] { kRunNode("Reentrant", kThread, 3, kNoteLoan); });
      kCall(0, "aten::sum", 0, kNoteLoan);
    });
    kNoteLoan();
  }).join();
  CHECK(loans == std::vector<const tape::StackFrame*>{kLines.data(), kLines.data(), &kLines[1], &kLines[2], nullptr,
                                                      nullptr, nullptr, &kLines[2], &kLines[1], nullptr});
}

TEST_CASE("a forward stack that a later one has replaced is known to be lost") {
  constexpr std::int64_t kCapacity = pytorch::ForwardStacks::kCapacity;
  const auto stacks = std::make_unique<pytorch::ForwardStacks>();
  const std::array<tape::StackFrame, 2> lines{};
  stacks->keep({1, 5}, lines.data());
  CHECK_FALSE(stacks->find({1, 5 + kCapacity}).was_replaced);
  stacks->keep({1, 5 + kCapacity}, &lines[1]);
  CHECK(stacks->find({1, 5 + kCapacity}).stack == &lines[1]);
  CHECK(stacks->find({1, 5}).stack == nullptr);
  CHECK(stacks->find({1, 5}).was_replaced);
}

}  // namespace
}  // namespace cutape::test
