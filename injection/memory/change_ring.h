#pragma once

#include <pthread.h>

#include <atomic>
#include <vector>

#include "base/prefetch.h"
#include "injection/recorder/allocations.h"
#include "tape/burst.h"

namespace cutape::memory {

/// Carries changes from any thread to one reader, in the order in which they were made, with no lock and no allocation.
class ChangeRing {
 public:
  static constexpr std::uint64_t kSize = 32 << 10;

  struct Entry {
    recorder::MemoryChange change;
    tape::Ticks ticks = 0;
    pthread_t thread{};
  };

  /// Returns how many entries are waiting with this one, or 0 if there is no room for it.
  std::uint64_t push(const Entry& entry) noexcept {
    // In this order, `written` is never the lower.
    std::uint64_t read = 0;
    std::uint64_t written = 0;
    do {
      read = read_.load(std::memory_order_acquire);
      written = written_.load(std::memory_order_relaxed);
      if (written - read >= kSize) return 0;
    } while (!written_.compare_exchange_weak(written, written + 1, std::memory_order_relaxed));
    Slot& slot = slots_[written % kSize];
    slot.entry = entry;
    slot.number.store(written + 1, std::memory_order_release);
    prefetch_for_writing(&slots_[(written + 1) % kSize], sizeof(Slot));
    return written + 1 - read;
  }

  /// How many have been pushed so far.
  std::uint64_t pushed() const { return written_.load(std::memory_order_relaxed); }

  /// Gives `use` those of the first `count` that it has not had, and returns whether all of them were complete.
  template <class Use>
  bool drain(std::uint64_t count, const Use& use) {
    for (std::uint64_t next = read_.load(std::memory_order_relaxed); next < count; ++next) {
      const Slot& slot = slots_[next % kSize];
      if (slot.number.load(std::memory_order_acquire) != next + 1) return false;
      const Entry entry = slot.entry;
      read_.store(next + 1, std::memory_order_release);
      use(entry);
    }
    return true;
  }

 private:
  struct Slot {
    Entry entry;
    std::atomic<std::uint64_t> number;  ///< From 1.
  };

  std::vector<Slot> slots_{kSize};
  std::atomic<std::uint64_t> written_ = 0;
  std::atomic<std::uint64_t> read_ = 0;
};

}  // namespace cutape::memory
