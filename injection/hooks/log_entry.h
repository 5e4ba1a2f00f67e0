// What the program's threads write down of each hooked call.
#pragma once

#include <array>
#include <string>

#include "tape/burst.h"
#include "tape/events.h"

namespace cutape::hooks {

/// An entry's number in the log, from 1. It orders the calls of all threads by when they returned.
using Position = std::uint64_t;

/// What the driver says of a kernel. It lasts as long as the process.
struct KernelInfo {
  const void* handle = nullptr;
  std::string_view name;
  std::uint64_t name_hash = 0;
  std::uint32_t registers = 0;
  std::uint32_t static_shared_memory = 0;
  bool is_collective = false;
};

/// What a call did to the GPU's streams.
enum class Effect : std::uint8_t {
  kNone,
  kKernel,
  kGraph,
  kCopy,
  kMemset,
  kUnseen,  ///< It holds the stream up for a time that is not known, as a host function does.
  kMark,    ///< One of cutape's own progress marks.
  kRecordEvent,
  kForgetEvent,
  kMakeStreamWait,
  kAwaitStream,
  kAwaitEvent,
  kAwaitContext,
};

struct LogEntry {
  bool is_work() const { return effect >= Effect::kKernel && effect <= Effect::kMemset; }
  /// The start of the key of work that is not a kernel. It is in the bits that no size reaches.
  std::uint64_t kind() const {
    return std::uint64_t{tape::number(effect)} << 60 | std::uint64_t{tape::number(direction)} << 56 |
           std::uint64_t{tape::number(source)} << 52 | std::uint64_t{tape::number(destination)} << 48;
  }

  tape::Ticks start = 0;
  tape::Ticks end = 0;
  const tape::StackFrame* stack = nullptr;
  const KernelInfo* kernel = nullptr;
  std::uint64_t key = 0;  ///< Work with one key has one kernel, shape and stack.
  /// Work of one site also follows the same four keys on its stream, and is expected to take the same time. That tells
  /// apart the matrix products of a backward pass, whose stacks and grids are alike whatever their size.
  std::uint64_t site = 0;
  Position covers = 0;      ///< The last entry that a wait or a mark is known to have come after.
  std::uint64_t value = 0;  ///< Bytes, an event's handle, or the number of a graph, a mark or a context.
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  std::uint32_t extra = 0;  ///< A kernel's dynamic shared memory, or a memset's value.
  tape::StreamId stream{};
  tape::ThreadId thread{};
  std::uint16_t function = 0;  ///< Its index in `preload::kHookedFunctions`.
  std::uint16_t result = 0;
  std::uint16_t source_device = 0;  ///< These two are set for peer copies only.
  std::uint16_t destination_device = 0;
  Effect effect{};
  tape::Purpose purpose{};
  tape::Direction direction{};
  tape::Memory source{};
  tape::Memory destination{};
  bool is_call = false;       ///< It goes on the tape as a call.
  bool is_dependent = false;  ///< A kernel that may overlap the one before it.
  bool runs_in_call = false;  ///< Most of the work is done before the call returns, as with pageable memory.
  bool ends_in_call = false;  ///< All of it is.
};

constexpr std::uint64_t mix_key(std::uint64_t key, std::uint64_t word) {
  key = (key ^ word) * 0x9E3779B97F4A7C15;
  return key ^ key >> 32;
}

}  // namespace cutape::hooks
