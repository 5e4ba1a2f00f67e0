#include "injection/pytorch/torch_operators.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/dynamic_library.h"
#include "injection/pytorch/forward_stacks.h"
#include "injection/pytorch/operator_labels.h"
#include "injection/pytorch/torch_layouts.h"

namespace cutape::pytorch {
namespace {

struct UserRange final : ObserverContext {
  /// Shared with the thread that began it, since a `record_function` can end on another.
  std::shared_ptr<std::atomic<bool>> ended = std::make_shared<std::atomic<bool>>(false);
};

/// It is set once, before PyTorch is given the observers.
struct ObservedTorch {
  recorder::Host* host = nullptr;
  recorder::RangeWriter* ranges = nullptr;
  tape::DomainId domain{};
  const char* (*name_of)(const RecordedCall*) = nullptr;
  std::uint64_t (*current_thread)() = nullptr;
  std::uint64_t (*next_sequence_number)() = nullptr;
  const TorchLayouts* layouts = nullptr;
  recorder::Stacks* stacks = nullptr;  ///< Null unless there are both stacks and layouts.
  ForwardStacks* forward_stacks = nullptr;
};

constinit ObservedTorch observed;
std::atomic<bool> torch_found = false;
std::atomic<TorchSupport> found_support = TorchSupport::kFull;

struct OpenOperator {
  const RecordedCall* call = nullptr;
  std::shared_ptr<std::atomic<bool>> ended_anywhere = nullptr;  ///< Only for a `record_function`.
  bool ended = false;
  bool runs_node = false;        ///< The engine's range around a backward node, and the sums of its gradients.
  bool shares_stack = false;     ///< The nodes that are made inside it get a stack from it, or from one around it.
  std::int64_t first_node = -1;  ///< If it is to give its nodes their stack.
  std::optional<const tape::StackFrame*> earlier_loan = std::nullopt;  ///< If it is to end a loan.
};

struct ThreadsOperators {
  std::vector<OpenOperator> open;  ///< Outermost first.
  OperatorLabels labels;
};

/// Operators run while a thread's variables are being destroyed, so a key's destructor frees it.
constinit thread_local ThreadsOperators* threads_operators = nullptr;
pthread_key_t operators_key;

[[gnu::noinline]] ThreadsOperators& make_own_operators() {
  threads_operators = new ThreadsOperators;
  ::pthread_setspecific(operators_key, threads_operators);
  return *threads_operators;
}

ThreadsOperators& own_operators() { return threads_operators != nullptr ? *threads_operators : make_own_operators(); }

/// Ranges need not end in order, as in a generator. One that has ended is closed once all that began inside it has.
void close_ended(std::vector<OpenOperator>& open) {
  for (; !open.empty() && (open.back().ended || (open.back().ended_anywhere && *open.back().ended_anywhere));
       open.pop_back()) {
    observed.ranges->pop(observed.domain);
  }
}

OpenOperator& open_operator(std::vector<OpenOperator>& open, const RecordedCall* call, OperatorLabels::Label label) {
  close_ended(open);
  // Room is made first, so that no range is pushed that cannot be popped.
  if (open.size() == open.capacity()) open.reserve(2 * open.size() + 1);
  observed.ranges->push(observed.domain, label.text, label.hash);
  return open.emplace_back(call);
}

std::string_view name_of_call(const RecordedCall* call) {
  const char* name = observed.name_of(call);
  return name != nullptr ? name : "";
}

OperatorLabels::Label label_of_call(ThreadsOperators& own, const RecordedCall* call, std::string_view name) {
  if (observed.layouts == nullptr) return {name};
  return own.labels.of(*observed.layouts, name, observed.layouts->inputs(call));
}

/// Most operators make no node, and nested ones have the same line. So a stack is read as the outermost ends, if it
/// has made any.
[[gnu::noinline]] void keep_forward_stack(std::int64_t first_node) {
  const auto end = static_cast<std::int64_t>(observed.next_sequence_number());
  if (end <= first_node) return;
  const tape::StackFrame* stack = observed.stacks->current();
  const std::uint64_t thread = observed.current_thread();
  for (std::int64_t node = std::max(first_node, end - ForwardStacks::kCapacity); node < end; ++node)
    observed.forward_stacks->keep({thread, node}, stack);
}

[[gnu::flatten]] void open_function(const RecordedCall* call) {
  ThreadsOperators& own = own_operators();
  const std::string_view name = name_of_call(call);
  OpenOperator& opened = open_operator(own.open, call, label_of_call(own, call, name));
  if (observed.stacks == nullptr) return;
  // Any other operator may run Python, whose lines are its own.
  const bool is_built_in = name.starts_with("aten::");
  opened.shares_stack = is_built_in && own.open.size() > 1 && own.open.end()[-2].shares_stack;
  if (opened.shares_stack) return;
  opened.first_node = observed.layouts->sequence_number(call);
  opened.shares_stack = is_built_in && opened.first_node >= 0;
  opened.runs_node = !is_built_in && name.starts_with("autograd::engine::evaluate_function");
}

void open_backward_node(const RecordedCall* call) {
  ThreadsOperators& own = own_operators();
  OpenOperator& opened = open_operator(own.open, call, label_of_call(own, call, name_of_call(call)));
  if (observed.stacks == nullptr) return;
  const ForwardStacks::Node node{observed.layouts->forward_thread(call), observed.layouts->sequence_number(call)};
  if (node.sequence_number < 0) return;
  const ForwardStacks::Found forward = observed.forward_stacks->find(node);
  if (forward.was_replaced) observed.host->sink().count_loss(tape::LossCause::kStackDropped, 1);
  if (forward.stack == nullptr) return;
  OpenOperator& borrower = own.open.size() > 1 && own.open.end()[-2].runs_node ? own.open.end()[-2] : opened;
  const tape::StackFrame* earlier = observed.stacks->lend(forward.stack);
  if (!borrower.earlier_loan) borrower.earlier_loan = earlier;
}

void open_named(const RecordedCall* call) { open_operator(own_operators().open, call, {name_of_call(call)}); }

[[gnu::flatten]] void close_operator(const RecordedCall* call, ObserverContext* context) {
  std::vector<OpenOperator>& open = own_operators().open;
  if (context != nullptr) {
    *static_cast<UserRange*>(context)->ended = true;
  } else if (const auto ours = std::ranges::find(open.rbegin(), open.rend(), call, &OpenOperator::call);
             ours != open.rend()) {
    ours->ended = true;
    if (ours->first_node >= 0) keep_forward_stack(ours->first_node);
    if (ours->earlier_loan) observed.stacks->lend(*ours->earlier_loan);
  }
  close_ended(open);
}

template <void (*Open)(const RecordedCall*)>
std::unique_ptr<ObserverContext> begin_operator(const RecordedCall* call) noexcept {
  observed.ranges->guarded([call] { Open(call); });
  return nullptr;
}

std::unique_ptr<ObserverContext> begin_user_range(const RecordedCall* call) noexcept {
  std::unique_ptr<ObserverContext> begun;
  observed.ranges->guarded([&] {
    auto range = std::make_unique<UserRange>();
    open_operator(own_operators().open, call, {name_of_call(call)}).ended_anywhere = range->ended;
    begun = std::move(range);
  });
  return begun;
}

void end_operator(const RecordedCall* call, ObserverContext* context) noexcept {
  observed.ranges->guarded([=] { close_operator(call, context); });
}

TorchSupport join_observers(const DynamicLibrary& torch, recorder::Host& host) {
  const LibraryFunction<std::uint64_t(CallObserver)> add(torch,
                                                         "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
  const LibraryFunction<const char*(const RecordedCall*)> name(torch, "_ZNK2at14RecordFunction4nameEv");
  const LibraryFunction<std::uint64_t()> thread(torch, "_ZN2at14RecordFunction15currentThreadIdEv");
  const LibraryFunction<std::uint64_t()> next_number(torch, "_ZN2at15sequence_number4peekEv");
  // This came in with the layout of `CallObserver`.
  const bool recent = torch.address_of("_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE") != nullptr;
  if (first_missing(add, name) != nullptr || !recent) return TorchSupport::kNone;

  recorder::RangeWriter& ranges = host.services().ranges->writer();
  observed = {&host, &ranges, ranges.create_domain("PyTorch"), name, thread, next_number};
  if (first_missing(thread, next_number) == nullptr) observed.layouts = TorchLayouts::find(torch).release();
  if (observed.layouts != nullptr) observed.stacks = host.services().stacks;
  if (observed.stacks != nullptr) observed.forward_stacks = new ForwardStacks;
  ::pthread_key_create(&operators_key, [](void* /*unused*/) { delete std::exchange(threads_operators, nullptr); });

  CallObserver others{begin_operator<open_named>, end_operator};
  others.scopes.fill(true);
  for (const auto& [scope, begin] : {std::pair(CallObserver::kFunctionScope, &begin_operator<open_function>),
                                     std::pair(CallObserver::kBackwardScope, &begin_operator<open_backward_node>),
                                     std::pair(CallObserver::kUserScope, &begin_user_range)}) {
    CallObserver observer{begin, end_operator};
    std::swap(observer.scopes.at(scope), others.scopes.at(scope));
    observer.needs_inputs = observed.layouts != nullptr && scope != CallObserver::kUserScope;
    add(observer);
  }
  add(others);
  return observed.layouts != nullptr ? TorchSupport::kFull : TorchSupport::kNamesOnly;
}

}  // namespace

void watch_torch_operators(recorder::Host& host) {
  if (torch_found) return;
  const DynamicLibrary torch = DynamicLibrary::if_loaded("libtorch_cpu.so");
  if (torch && !torch_found.exchange(true)) found_support = join_observers(torch, host);
}

TorchSupport torch_support() { return found_support; }

}  // namespace cutape::pytorch
