#include "injection/probes/patch_lock.h"

namespace cutape::injection::probes {

void PatchLock::Release::operator()(PatchLock* lock) const {
  const std::scoped_lock guard(lock->mutex_);
  lock->taken_ = false;
  lock->changed_.notify_all();
}

PatchLock::Turn PatchLock::take(For purpose, std::chrono::milliseconds patience) {
  const bool flush = purpose == For::kFlush;
  std::unique_lock guard(mutex_);
  flushes_waiting_ += flush ? 1 : 0;
  const bool is_free = changed_.wait_for(guard, gave_up_ && !flush ? std::chrono::milliseconds() : patience,
                                         [&] { return !taken_ && (flush || flushes_waiting_ == 0); });
  flushes_waiting_ -= flush ? 1 : 0;
  if (!is_free) {
    gave_up_ |= !flush;
    changed_.notify_all();
    return nullptr;
  }
  taken_ = true;
  return Turn(this);
}

}  // namespace cutape::injection::probes
