#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "base/prefetch.h"
#include "injection/hooks/log_entry.h"

namespace cutape::hooks {

/// Carries entries from the program's threads to one reader, with no lock and no allocation. All threads share it, so
/// that its size does not grow with their number, and an event that one records is read before another's wait for it.
class CallLog {
 public:
  static constexpr Position kSize = 32 << 10;

  explicit CallLog(std::function<void()> wake_reader) : wake_reader_(std::move(wake_reader)) {}

  /// Returns 0 if there was no room. A thread that outruns the reader waits briefly for it, unless it has stalled.
  Position push(const LogEntry& entry) noexcept {
    Position before = written_.load(std::memory_order_relaxed);
    do {
      if (before >= room_until_.load(std::memory_order_acquire) && !await_room(before)) [[unlikely]] {
        return 0;
      }
    } while (!written_.compare_exchange_weak(before, before + 1, std::memory_order_relaxed));
    Slot& slot = slots_[before % kSize];
    slot.entry = entry;
    slot.position.store(before + 1, std::memory_order_release);
    prefetch_for_writing(&slots_[(before + 1) % kSize], sizeof(Slot));
    if (before % kWakeEvery == kWakeEvery - 1) wake_reader_();
    return before + 1;
  }

  /// The latest entry's position.
  Position written() const { return written_.load(std::memory_order_acquire); }

  /// Gives `use` the entries up to `last` that it has not had, as far as they are complete. Returns the last so far.
  template <class Use>
  Position read(Position last, const Use& use) {
    constexpr Position kRoomMadeEvery = 256;
    while (read_ < last && slots_[read_ % kSize].position.load(std::memory_order_acquire) == read_ + 1) {
      if (read_ % kRoomMadeEvery == 0) make_room();
      const LogEntry& entry = slots_[read_ % kSize].entry;
      use(entry, ++read_);
    }
    make_room();
    return read_;
  }

 private:
  static constexpr Position kWakeEvery = kSize / 8;

  struct alignas(64) Slot {
    LogEntry entry;
    std::atomic<Position> position;
  };
  static_assert(sizeof(Slot) == 128);

  bool await_room(Position before) noexcept;
  void make_room() { room_until_.store(read_ + kSize, std::memory_order_release); }

  std::function<void()> wake_reader_;
  std::vector<Slot> slots_{kSize};
  alignas(64) std::atomic<Position> written_ = 0;
  std::atomic<Position> room_until_ = kSize;
  std::atomic<Position> stalled_at_ = 0;  ///< The limit that a thread has waited in vain to see moved.
  alignas(64) Position read_ = 0;
};

}  // namespace cutape::hooks
