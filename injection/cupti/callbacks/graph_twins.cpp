#include "injection/cupti/callbacks/graph_twins.h"

#include <algorithm>

#include "injection/cupti/callbacks/own_calls.h"

namespace cutape::cupti {

bool changes_executable_graph(const CallTable::Function& function) {
  return (function.name.starts_with("cuGraphExec") && !function.name.starts_with("cuGraphExecGet")) ||
         function.name == "cuGraphNodeSetEnabled";
}

void GraphTwins::listen(DriverCallbacks& callbacks) {
  if (cupti_.get_executable_id == nullptr) return;
  // Every form begins with the same two parameters.
  callbacks.listen([](const CallTable::Function& function) { return function.name.starts_with("cuGraphInstantiate"); },
                   [this](const DriverCall& call) {
                     const auto& given = call.parameters<cuGraphInstantiateWithFlags_params>();
                     if (call.succeeded()) make(call.data.context, *given.phGraphExec, given.hGraph);
                   });
  callbacks.listen(changes_executable_graph, [this](const DriverCall& call) {
    if (!call.entering()) return;
    auto* original = call.parameters<CUgraphExec>();
    if (call.function.name == "cuGraphExecDestroy") return destroy(original);
    if (Twin* twin = find(original)) twin->is_stale = true;
  });
  // So that these calls of cutape's own are known for such, and left off the tape.
  callbacks.listen(DriverCallbacks::named({"cuEventRecord", "cuStreamWaitEvent"}), [](const DriverCall& /*call*/) {});
}

std::size_t GraphTwins::count_plain_nodes(CUgraph graph) const {
  std::size_t count = 0;
  if (!driver_.graph_nodes(graph, nullptr, &count) || count == 0) return 0;
  std::vector<CUgraphNode> nodes(count);
  const auto is_plain = [&](CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_HOST;
    driver_.node_type(node, &type);
    return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
           type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY;
  };
  return driver_.graph_nodes(graph, nodes.data(), &count) && std::ranges::all_of(nodes, is_plain) ? count : 0;
}

// The driver refuses a second instance of a graph whose nodes the GPU can update.
void GraphTwins::make(CUcontext context, CUgraphExec original, CUgraph graph) {
  const OwnCalls own;
  take(original);  // In case an earlier graph with this handle went unseen.
  Twin twin{.context = context, .nodes = count_plain_nodes(graph)};
  cuuint64_t flags = 0;
  if (twin.nodes == 0 || !driver_.executable_flags(original, &flags)) return;
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) return;
  if (const std::scoped_lock lock(mutex_); nodes_ + twin.nodes > kMaxNodes) return;
  if (!driver_.instantiate(&twin.executable, graph, flags)) return;

  std::uint32_t id = 0;
  std::uint32_t original_id = 0;
  twin.is_stale = cupti_.get_executable_id(twin.executable, &id) != CUPTI_SUCCESS ||
                  cupti_.get_executable_id(original, &original_id) != CUPTI_SUCCESS;
  const std::scoped_lock lock(mutex_);
  if (!twin.is_stale) originals_[twin.id = id] = original_id;
  twins_.insert_or_assign(original, twin);
  nodes_ += twin.nodes;
}

void GraphTwins::see_launch(const DriverCall& call, bool is_sampled) {
  auto& launch = call.parameters<cuGraphLaunch_params>();
  Twin* twin = find(launch.hGraph);
  if (twin == nullptr) return;
  const OwnCalls own;
  const bool is_per_thread = launch.hStream == CU_STREAM_PER_THREAD ||
                             (launch.hStream == nullptr && call.id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz);
  CUstream stream = is_per_thread ? CU_STREAM_PER_THREAD : launch.hStream;
  if (!call.entering()) {
    if (twin->ran_last && call.succeeded()) driver_.record_event(twin->ended, stream);
    return;
  }
  // A stream's handle can be used again, and its id cannot. One of another context has none.
  std::uint32_t id = 0;
  twin->is_stale = twin->is_stale || call.data.context != twin->context ||
                   cupti_.get_stream_id(twin->context, launch.hStream, is_per_thread ? 1 : 0, &id) != CUPTI_SUCCESS ||
                   std::exchange(twin->stream, id).value_or(id) != id;
  // The driver runs a graph's launches in turn, whatever their streams, but it does not know that the twin is one.
  if (twin->is_stale && twin->ran_last) driver_.wait_for_event(stream, twin->ended, 0);
  twin->ran_last = is_sampled && !twin->is_stale &&
                   (twin->ended != nullptr || driver_.create_event(&twin->ended, CU_EVENT_DISABLE_TIMING));
  if (twin->ran_last) DriverCall::replace(launch.hGraph, twin->executable);
}

void GraphTwins::end_context(CUcontext context) {
  std::vector<CUgraphExec> ended;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [original, twin] : twins_) {
      if (twin.context == context) ended.push_back(original);
    }
  }
  for (CUgraphExec original : ended) take(original);
}

GraphTwins::Twin* GraphTwins::find(CUgraphExec original) {
  const std::scoped_lock lock(mutex_);
  const auto found = twins_.find(original);
  return found != twins_.end() ? &found->second : nullptr;
}

std::optional<GraphTwins::Twin> GraphTwins::take(CUgraphExec original) {
  constexpr std::size_t kMaxRetiredTwins = 16 << 10;
  const std::scoped_lock lock(mutex_);
  const auto taken = twins_.extract(original);
  if (!taken) return std::nullopt;
  nodes_ -= taken.mapped().nodes;
  retired_.push_back(taken.mapped().id);
  if (retired_.size() > kMaxRetiredTwins) {
    originals_.erase(retired_.front());
    retired_.pop_front();
  }
  return taken.mapped();
}

// The driver lets a launch that is under way end first.
void GraphTwins::destroy(CUgraphExec original) {
  const std::optional<Twin> twin = take(original);
  if (!twin) return;
  const OwnCalls own;
  driver_.destroy_executable(twin->executable);
  if (twin->ended != nullptr) driver_.destroy_event(twin->ended);
}

std::uint32_t GraphTwins::original_of(std::uint32_t graph) {
  if (graph == 0) return 0;
  const std::scoped_lock lock(mutex_);
  const auto found = originals_.find(graph);
  return found != originals_.end() ? found->second : graph;
}

}  // namespace cutape::cupti
