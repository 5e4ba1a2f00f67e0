#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace cutape::injection::probes {

/// CUPTI deadlocks if it is flushed, or if another thread launches, while it patches a kernel to count its
/// instructions. So those take turns. Every wait has an end, since the holder may be waiting for the waiter.
class PatchLock {
 public:
  /// A program that launches without a break would keep a flush out for good, so that goes first.
  enum class For : std::uint8_t { kCall, kFlush };

  struct Release {
    void operator()(PatchLock* lock) const;
  };
  using Turn = std::unique_ptr<PatchLock, Release>;

  /// Empty if `patience` runs out. Once it has for a call, no call waits again.
  Turn take(For purpose, std::chrono::milliseconds patience);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool taken_ = false;
  bool gave_up_ = false;
  int flushes_waiting_ = 0;
};

}  // namespace cutape::injection::probes
