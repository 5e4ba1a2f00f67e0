#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "injection/recorder/clock.h"
#include "injection/recorder/event_sink.h"
#include "nvtx/extensions/running_sum.h"
#include "nvtx/thread_state.h"
#include "tape/burst.h"

namespace cutape::nvtx {

/// One thread's NVTX calls, and its range stacks. A call is a clock read and an append: it takes no lock unless the
/// log is full. A call that needs a lock or memory where `may_block` forbids them is skipped.
/// Only `drain` may be called by other threads.
class ThreadLog {
 public:
  /// `serial` must differ between the logs of a process, and must not be 0: it makes range ids unique.
  ThreadLog(recorder::EventSink& sink, tape::ThreadId thread, std::uint32_t serial);

  /// Returns the range's depth, from 0. `attributes` may be null.
  int push(tape::DomainId domain, std::string_view name, const tape::Attributes* attributes) {
    return push_keyed(domain, name, attributes, 0);
  }
  /// `key` is 0, or a hash of the name.
  [[gnu::always_inline]] int push_keyed(tape::DomainId domain, std::string_view name,
                                        const tape::Attributes* attributes, std::uint64_t key) {
    if (!has_stack(domain)) return skip_push(domain);
    Stack& stack = stacks_[number(domain)];
    if (is_unlikely(stack.open.size() == stack.open.capacity()) && !grow(stack)) return push_unrecorded(domain);
    if (!make_room(name.size())) return skip_push(domain);
    Open& range = stack.open.emplace_back();
    range.id = writer_.next_id();
    if (attributes != nullptr) range.attributes = *attributes;
    // First, since the processor overlaps little of what follows a read of the clock with what comes before it.
    const tape::BurstWriter::Name place = key != 0 ? writer_.look_up(name, key) : writer_.look_up(name);
    range.ticks = clock_.now();
    range.name = writer_.annotate(tape::RangeStyle::kPushed, range.ticks, domain, place, attributes);
    publish();
    return stack.depth++;
  }

  /// Returns the depth of the range that ended, or -1 if there was none.
  int pop(tape::DomainId domain) {
    if (!has_stack(domain)) return skip_pop(domain);
    Stack& stack = stacks_[number(domain)];
    if (stack.open.empty() || stack.too_deep > 0 || stack.open.back().id == kSkippedRange) [[unlikely]] {
      return pop_unrecorded(stack);
    }
    if (!make_room(0)) return skip_pop(domain);
    writer_.pop(clock_.now(), stack.open.back().id);
    publish();
    stack.open.pop_back();
    return --stack.depth;
  }

  void mark(tape::DomainId domain, std::string_view name, const tape::Attributes* attributes);
  tape::RangeId start(tape::DomainId domain, std::string_view name, const tape::Attributes* attributes);
  void end(tape::RangeId id);
  void sample(tape::DomainId domain, std::string_view name, double value);
  void add_to(tape::DomainId domain, std::string_view name, RunningSum& sum, double delta);

  /// Makes the pops and the ends that were skipped, and has each skipped push hold its place until its pop.
  void catch_up(const UnpairedCalls& calls);

  /// The open ranges, for `tape::captured_ranges_of`. Those that would make it longer than 64 KiB are counted instead.
  std::string open_ranges() const;

  /// Sends on what was logged since the last time. It does nothing if the log's own thread is doing so already,
  /// unless `wait` is set: that thread may be waiting for the caller.
  ///
  /// Nor does it if the log has been sent on since `busy_since`. Such a thread is handing over bursts, and would
  /// have to wait while its entries were decoded.
  void drain(bool wait, tape::Timestamp busy_since = tape::kEndOfTime);

  /// After a fork, lets this log go on from the depths of the parent's, whose ranges stay on the parent's tape.
  void inherit_depths(const ThreadLog& parent);

 private:
  struct Open {
    tape::RangeId id{};  ///< `kSkippedRange` if it only holds a place.
    tape::Ticks ticks = 0;
    std::string_view name;  ///< In the writer's block, and so valid only until that restarts.
    tape::Attributes attributes;
  };
  struct Stack {
    std::vector<Open> open;
    std::vector<std::string> older_names;  ///< By depth, of the ranges that began before the block last restarted.
    unsigned too_deep = 0;
    int depth = 0;  ///< Counts those too, and the ones that a forked child inherited.
  };

  bool has_stack(tape::DomainId domain) {
    return is_likely(number(domain) < stacks_.size()) || add_stacks_up_to(domain);
  }
  bool make_room(std::size_t name_size) { return is_likely(writer_.has_room(name_size)) || hand_over(name_size); }

  void publish() { published_.store(writer_.size(), std::memory_order_release); }

  [[gnu::noinline]] int push_unrecorded(tape::DomainId domain);
  [[gnu::noinline]] int pop_unrecorded(Stack& stack);
  /// These three return whether they could.
  [[gnu::noinline]] bool hand_over(std::size_t name_size);
  [[gnu::noinline]] bool add_stacks_up_to(tape::DomainId domain);
  [[gnu::noinline]] static bool grow(Stack& stack);
  void send_events();
  void send_burst();
  void restart(tape::RangeId next_id, std::size_t name_size);

  recorder::EventSink& sink_;
  recorder::TickClock clock_;
  std::vector<Stack> stacks_;  ///< By domain.
  /// Ranges that belong to the process must be followed one by one, and a burst has no form for a sum's exact time.
  bool can_be_burst_ = true;
  std::atomic<std::size_t> published_ = 0;
  tape::BurstWriter writer_;

  std::mutex mutex_;  ///< Guards the rest, and the block against a restart.
  tape::BurstOrigin origin_;
  tape::BurstReader reader_;
  tape::ClockSample last_sample_;
  std::uint32_t entries_sent_ = 0;
};

}  // namespace cutape::nvtx
