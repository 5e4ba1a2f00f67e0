#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "driver/driver.h"
#include "injection/cupti/callbacks/driver_callbacks.h"

namespace cutape::cupti {

/// Or destroys it. Each has the graph as its first parameter.
bool changes_executable_graph(const CallTable::Function& function);

/// For `--graphs sampled`. Once CUPTI has timed a graph's nodes, each runs 0.3 µs slower in every later launch. So a
/// graph is instantiated a second time, and that twin is launched in its place for the samples.
///
/// A twin must do just what its graph would. So only a graph of kernels, copies and memsets has one, and only until it
/// is changed or launched on a second stream. Any other is timed in place.
class GraphTwins {
 public:
  GraphTwins(const Cupti& cupti, const driver::Driver& driver) : cupti_(cupti), driver_(driver) {}

  /// It must hear of an instantiation's return before `GraphSpans` does.
  void listen(DriverCallbacks& callbacks);
  /// For both callbacks of each launch.
  void see_launch(const DriverCall& call, bool is_sampled);
  void end_context(CUcontext context);

  /// The id of the graph that a record is of, which for a twin's is that of the program's own. Any thread may call it.
  std::uint32_t original_of(std::uint32_t graph);

 private:
  /// Bounds the memory that twins take from the program, in nodes.
  static constexpr std::size_t kMaxNodes = 32 << 10;

  struct Twin {
    CUcontext context = nullptr;
    CUgraphExec executable = nullptr;
    CUevent ended = nullptr;  ///< It follows the twin's latest launch.
    std::uint32_t id = 0;
    std::size_t nodes = 0;
    std::optional<std::uint32_t> stream = std::nullopt;
    bool ran_last = false;
    bool is_stale = false;  ///< It is kept until its graph goes, since to destroy one can spoil a stream capture.
  };

  /// 0 unless it may have a twin.
  std::size_t count_plain_nodes(CUgraph graph) const;
  void make(CUcontext context, CUgraphExec original, CUgraph graph);
  Twin* find(CUgraphExec original);
  std::optional<Twin> take(CUgraphExec original);
  void destroy(CUgraphExec original);

  const Cupti& cupti_;
  const driver::Driver& driver_;
  /// It guards the tables, and is never held across a call of the driver. One twin needs no lock, as the program may
  /// use a graph from only one thread at a time.
  std::mutex mutex_;
  std::unordered_map<CUgraphExec, Twin> twins_;
  std::size_t nodes_ = 0;
  std::unordered_map<std::uint32_t, std::uint32_t> originals_;  ///< A twin's records can come after it has gone.
  std::deque<std::uint32_t> retired_;
};

}  // namespace cutape::cupti
