#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <ranges>
#include <utility>

namespace cutape::injection {

/// Tells which kernels were launched during a pause, by their correlation ids. CUPTI cannot begin to time kernels once
/// it samples them, nor begin late to time them one by one. Then that stays on, and a pause's records are left out
/// instead. Any thread may call it.
class PausedLaunches {
 public:
  void set_paused(bool paused) {
    const std::scoped_lock lock(mutex_);
    paused_ = paused;
    pause_has_launches_ = false;
  }

  void note_launch(std::uint32_t correlation) {
    constexpr std::size_t kMostPauses = 4096;
    if (!paused_) return;
    const std::scoped_lock lock(mutex_);
    if (!paused_) return;
    if (!std::exchange(pause_has_launches_, true)) pauses_.push_back({correlation, correlation});
    pauses_.back() = {std::min(pauses_.back().first, correlation), std::max(pauses_.back().last, correlation)};
    if (pauses_.size() > kMostPauses) pauses_.pop_front();
    has_any_ = true;
  }

  bool contains(std::uint32_t correlation) const {
    if (!has_any_) return false;
    const std::scoped_lock lock(mutex_);
    for (const Pause& pause : pauses_ | std::views::reverse) {
      if (correlation >= pause.first) return correlation <= pause.last;
    }
    return false;
  }

 private:
  struct Pause {
    std::uint32_t first = 0;
    std::uint32_t last = 0;
  };

  mutable std::mutex mutex_;
  std::atomic<bool> paused_ = true;
  std::atomic<bool> has_any_ = false;
  bool pause_has_launches_ = false;
  std::deque<Pause> pauses_;
};

}  // namespace cutape::injection
