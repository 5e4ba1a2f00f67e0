#pragma once

#include <functional>
#include <future>
#include <span>
#include <utility>
#include <vector>

namespace cutape {

/// Carries values to a function that runs on another thread. They go in batches, one at a time and in order.
template <class Value>
class Conveyor {
 public:
  explicit Conveyor(std::function<void(std::span<const Value>)> use) : use_(std::move(use)) {}
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  ~Conveyor() = default;

  /// The caller may fill it in until its next call.
  template <class... Arguments>
  Value& add(Arguments&&... arguments) {
    if (filling_.size() == kBatch) send();
    return filling_.emplace_back(std::forward<Arguments>(arguments)...);
  }

  /// Returns when every value has been used, and so when what the function touches may be looked at.
  void drain() {
    if (used_.valid()) used_.get();
    use_(filling_);
    filling_.clear();
  }

 private:
  static constexpr std::size_t kBatch = 4096;

  [[gnu::noinline]] void send() {
    if (used_.valid()) used_.get();
    std::swap(filling_, sent_);
    filling_.clear();
    used_ = std::async(std::launch::async | std::launch::deferred, [this] { use_(sent_); });
  }

  std::function<void(std::span<const Value>)> use_;
  std::vector<Value> filling_;
  std::vector<Value> sent_;
  std::future<void> used_;  ///< Last, since its destructor waits for the thread that uses the others.
};

}  // namespace cutape
