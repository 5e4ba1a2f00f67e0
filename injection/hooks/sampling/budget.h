#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "tape/ids.h"

namespace cutape::hooks {

/// Why a launch is timed. Each reason has a budget of its own, so that none can starve another.
enum class Reason : std::uint8_t {
  kRoutine,
  kCollective,  ///< Its length is its wait for other ranks, which no other launch tells.
  kNew,         ///< It is one of the first few of its kind.
  kYoung,       ///< Its kind has had few samples. It has the same budget as `kNew`, but leaves half of the savings.
  kDense,       ///< The user has asked for it, so it is free.
};

/// Bounds the time that one context's samples take, as a share of the time that passes. Threads that race may lose an
/// update, which does no harm.
class Budget {
 public:
  /// What a nanosecond of the program earns for routine samples. They are drawn at random to cost about this much, so
  /// their budget below is only a limit.
  static constexpr float kRoutineShare = 0.005F;

  bool allows(Reason reason, tape::Timestamp now) const {
    return reason == Reason::kDense ||
           paid_until_[account_of(reason)].load(std::memory_order_relaxed) - now < kTerms[tape::number(reason)].credit;
  }

  void charge_sample(Reason reason, tape::Timestamp now, std::int64_t cost) {
    constexpr std::int64_t kInertia = 16;
    usual_cost_.store(usual_cost() + (cost - usual_cost()) / kInertia, std::memory_order_relaxed);
    charge(reason, now, cost);
  }

  void charge(Reason reason, tape::Timestamp now, std::int64_t cost) {
    if (reason == Reason::kDense) return;
    std::atomic<tape::Timestamp>& paid_until = paid_until_[account_of(reason)];
    paid_until.store(
        std::max(paid_until.load(std::memory_order_relaxed), now) + cost * kTerms[tape::number(reason)].price,
        std::memory_order_relaxed);
  }

  /// Of a sample, lately.
  std::int64_t usual_cost() const { return usual_cost_.load(std::memory_order_relaxed); }

 private:
  struct Terms {
    std::int64_t price;   ///< How many nanoseconds must pass for each that is spent.
    std::int64_t credit;  ///< How far ahead it may spend. A program launches a step's work in a part of the step.
  };
  static constexpr std::array<Terms, 4> kTerms{
      {{100, 500'000'000}, {200, 1'000'000'000}, {500, 20'000'000'000}, {500, 10'000'000'000}}};

  static std::size_t account_of(Reason reason) { return tape::number(std::min(reason, Reason::kNew)); }

  std::array<std::atomic<tape::Timestamp>, 3> paid_until_{};
  std::atomic<std::int64_t> usual_cost_ = 6000;
};

}  // namespace cutape::hooks
