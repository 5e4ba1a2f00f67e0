#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/ranges/range_tree.h"
#include "model/roles.h"

namespace cutape::analysis {

/// What a GPU's time goes to. Each moment is of one part.
enum class Part : std::uint8_t {
  kCompute,
  kCopy,        ///< And memsets, with no kernel beside them.
  kCollective,  ///< With no other kernel beside it.
  // The rest are idle.
  kQueued,     ///< The next work had been launched.
  kLaunching,  ///< A short gap, in which the CPU did nothing of note but launch.
  kWaiting,    ///< The same, while the CPU made up the lead that it had lost in a wait. Or it was in one.
  kAllocation,
  kLoading,
  kGarbageCollection,
  kData,  ///< A long gap, in which the CPU waited for a batch or loaded it.
  kCpu,   ///< A long gap, in which the CPU did something else.
  kPaused,
};

class Parts {
 public:
  static constexpr std::size_t kCount = tape::number(Part::kPaused) + 1;

  std::int64_t& operator[](Part part) { return times_[tape::number(part)]; }
  std::int64_t operator[](Part part) const { return times_[tape::number(part)]; }
  std::int64_t sum() const { return std::reduce(times_.begin(), times_.end()); }
  Parts& operator+=(const Parts& other) {
    std::ranges::transform(times_, other.times_, times_.begin(), std::plus());
    return *this;
  }
  Parts& operator-=(const Parts& other) {
    std::ranges::transform(times_, other.times_, times_.begin(), std::minus());
    return *this;
  }

 private:
  std::array<std::int64_t, kCount> times_{};
};

/// Idle time that a stack is to blame for.
struct Charge {
  enum class Evidence : std::uint8_t { kCall, kSample, kLikeGap };

  const model::Stack* stack = nullptr;
  Part part{};
  std::int64_t time = 0;
  Evidence evidence{};
};

/// Some time in which a GPU was idle, by cause.
struct Idle {
  Parts parts;
  /// `Part::kCpu`, by the innermost range that the CPU was in. They are nodes of a `RangeStems`.
  std::vector<std::pair<NodeId, std::int64_t>> ranges;
  std::int64_t blocked = 0;  ///< How much of `Part::kWaiting` the CPU was still in the wait, as for another GPU.
  std::uint32_t allocations = 0;
  std::string_view allocation_call;
  std::int64_t compiling = 0;  ///< How much of `Part::kLoading` samples found the program in a compiler.
  bool loads_code = false;     ///< The program loaded a module, or the driver compiled one.
  std::vector<Charge> charges;

  /// Adds to a part, and unless `stack` is null, blames that.
  void charge(Part part, std::int64_t time, const model::Stack* stack) {
    parts[part] += time;
    if (stack != nullptr && time > 0) charges.push_back({stack, part, time});
  }

  void add(const Idle& more) {
    parts += more.parts;
    ranges.insert(ranges.end(), more.ranges.begin(), more.ranges.end());
    charges.insert(charges.end(), more.charges.begin(), more.charges.end());
    compiling += more.compiling;
    loads_code |= more.loads_code;
    blocked += more.blocked;
    allocations += more.allocations;
    if (!more.allocation_call.empty()) allocation_call = more.allocation_call;
  }
};

/// The time before an operation in which its GPU did nothing.
struct Gap : Idle {
  tape::TimeSpan span;
  std::uint32_t waits = 0;  ///< That have ended since the last gap, and were for no more than a few bytes.
  std::string_view wait_call;
};

/// A kernel, a copy, a memset or a whole graph, as the rules of advice see it.
struct GpuOperation {
  enum class Kind : std::uint8_t { kKernel, kCollective, kCopy, kOther };
  static constexpr std::uint64_t kSmallCopy = 64 << 10;

  bool is_small_copy() const { return kind == Kind::kCopy && bytes < kSmallCopy && !in_graph; }

  Part part() const {
    if (kind == Kind::kKernel) return Part::kCompute;
    return kind == Kind::kCollective ? Part::kCollective : Part::kCopy;
  }

  tape::TimeSpan span;
  Kind kind{};
  std::string_view name;      ///< It lasts until its process's end.
  std::uint32_t name_id = 0;  ///< Counts the process's names from 0.
  model::KernelTraits traits;
  bool has_tensor_cores = false;  ///< For that precision, or for a lower one that could serve.
  std::uint32_t pid = 0;
  tape::StreamId stream{};
  bool on_default_stream = false;
  bool in_graph = false;
  bool is_estimated = false;
  tape::Direction direction{};
  bool pageable = false;
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
  std::uint32_t multiprocessors = 0;  ///< That its context may use.
  std::optional<tape::Timestamp> launched;
  tape::ThreadId launcher{};
  const model::Stack* stack = nullptr;
  const model::Stack* launch_stack = nullptr;  ///< Another, for the node of a graph.
  std::int64_t alone = 0;                      ///< How long it ran with nothing beside it, until the next began.
};

}  // namespace cutape::analysis
