// What one source may ask of another. No source includes another: injection/sources.cpp connects them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tape/ids.h"
#include "tape/stack.h"

namespace cutape::recorder {

/// Adds ranges to the calling thread's stacks, beside those of the program's own NVTX calls.
class RangeWriter {
 public:
  virtual ~RangeWriter() = default;

  virtual tape::DomainId create_domain(std::string_view name) = 0;

  /// Runs `work`, which alone may push and pop. It is skipped in a signal handler that has interrupted other such work.
  /// That is counted as a loss, and so is an exception, which goes no further.
  template <class Work>
  void guarded(const Work& work) noexcept {
    run_guarded([](const void* given) { (*static_cast<const Work*>(given))(); }, &work);
  }
  /// `name` may have packed arguments. It is copied, and costs least if `key` is a hash that no other name has.
  /// That may be 0.
  virtual void push(tape::DomainId domain, std::string_view name, std::uint64_t key) = 0;
  virtual void pop(tape::DomainId domain) = 0;

 private:
  virtual void run_guarded(void (*run)(const void* work), const void* work) noexcept = 0;
};

/// The threads' stacks of ranges.
class Ranges {
 public:
  virtual ~Ranges() = default;

  /// The calling thread's open ranges, for `tape::captured_ranges_of`.
  virtual std::string open_ranges() = 0;
  /// The first call sets the stacks up. What it returns lasts as long as the process.
  virtual RangeWriter& writer() = 0;
};

/// The ids that GPU work carries, for the driver's handles. One is empty if GPU work is not being recorded, or if the
/// handle is unknown, which is counted as a loss.
class GpuIds {
 public:
  virtual ~GpuIds() = default;

  virtual std::optional<tape::StreamId> stream_id(void* stream) = 0;
  virtual std::optional<tape::ContextId> context_id(void* context) = 0;
};

/// The threads' call stacks. What it gives lasts as long as the process.
class Stacks {
 public:
  virtual ~Stacks() = default;

  /// The calling thread's. Null if it has none, or if it cannot be kept, which is counted as a loss.
  virtual const tape::StackFrame* current() noexcept = 0;
  /// The calling thread works for `stack` from now on, so its own frames go on top of that. Null ends the loan.
  /// Returns what had been lent before.
  virtual const tape::StackFrame* lend(const tape::StackFrame* stack) noexcept = 0;
  /// Lends `stack` to all of PyTorch's threads for the backward pass, where they have no loan of their own.
  virtual void set_backward_caller(const tape::StackFrame* stack) noexcept = 0;
};

class Allocations;
class GpuWatch;
class PayloadListener;

/// Each is null if no source provides it. They are set before any source starts, and do not change.
struct Services {
  Ranges* ranges = nullptr;
  GpuIds* gpu_ids = nullptr;
  Stacks* stacks = nullptr;
  Allocations* allocations = nullptr;
  GpuWatch* gpu_watch = nullptr;
  PayloadListener* payloads = nullptr;
};

}  // namespace cutape::recorder
