#include <random>

#include "injection/hooks/estimation/stream_queue.h"
#include "injection/hooks/tick_converter.h"
#include "tests/support/catch.h"
#include "tests/support/tapes.h"

namespace cutape::test {
namespace {

constexpr std::int64_t kLightUs = 1000;
constexpr std::int64_t kLightMs = 1'000'000;
constexpr tape::Timestamp kLightStart = 1000 * kLightMs;

/// A stream on which every launch call takes 3 µs. Work with key 1 is known to take 10 µs, and with key 2, 100.
struct LightStream {
  LightStream() {
    for (int sample = 0; sample < 30; ++sample) {
      lengths.add_sample(work(1), 10 * kLightUs);
      lengths.add_sample(work(2), 100 * kLightUs);
    }
  }

  static hooks::LogEntry work(std::uint64_t key) {
    return {.key = key, .site = ~key, .value = std::uint64_t{1} << key, .effect = hooks::Effect::kMemset};
  }
  hooks::Position launch(std::uint64_t key, tape::Timestamp time) {
    queue.add(++position, work(key), {time, time + 3 * kLightUs}, {});
    return position;
  }
  /// The events are passed at these times, on a GPU whose clock is the host's.
  const hooks::Operation* sample(hooks::Position of, tape::TimeSpan recorded, tape::TimeSpan passed) {
    return queue.see({{{}, of, of, recorded.start, recorded.end}, passed, {0, passed.end + kLightMs}}, clock);
  }
  std::int64_t settled_total() {
    queue.settle_until(tape::kEndOfTime - 1);
    std::int64_t total = 0;
    for (const tape::TimeSpan& span : spans) total += span.duration();
    return total;
  }

  hooks::Lengths lengths;
  hooks::GpuClock clock;
  hooks::Position position = 0;
  std::vector<tape::TimeSpan> spans;
  hooks::StreamQueue queue{lengths, [this](const hooks::Operation& each) { spans.push_back(each.span); }};
};

}  // namespace

TEST_CASE("a pair of events loses its bias, on an idle stream and on a busy one") {
  LightStream stream;
  // On an H200 they read 4.7 µs over, with a launch call of 3.3, and 3.0 µs over.
  const hooks::Position idle = stream.launch(5, kLightStart + 300);
  const hooks::Position busy = stream.launch(6, kLightStart + 10 * kLightUs);
  stream.sample(idle, {kLightStart, kLightStart + 4200}, {kLightStart, kLightStart + 104'700});
  stream.sample(busy, {kLightStart + 10'000, kLightStart + 14'000}, {kLightStart + 106'000, kLightStart + 119'000});
  stream.settled_total();
  REQUIRE(stream.spans.size() == 2);
  CHECK(stream.spans[0].duration() == 100 * kLightUs);
  CHECK(stream.spans[1].duration() == 10 * kLightUs);
}

TEST_CASE("a pair that cutape delayed gives a length only if the delay outlasted the calls") {
  const bool was_queued = GENERATE(true, false);
  LightStream stream;
  stream.launch(1, kLightStart - 30 * kLightUs);
  const hooks::Position brief = stream.launch(2, kLightStart);
  const hooks::Bracket bracket{{}, brief, brief, kLightStart, kLightStart + 5000, 900, 23 * kLightUs, was_queued};
  stream.queue.see({bracket, {777, 777 + 4500}, {0, kLightStart + kLightMs}}, stream.clock);
  CHECK(stream.settled_total() == 10 * kLightUs + (was_queued ? 2 : 100) * kLightUs);
  CHECK(!stream.clock.is_set());
}

TEST_CASE("bounds correct a length that is too long, and leave one that is shorter alone") {
  hooks::Lengths lengths;
  const hooks::LogEntry work = LightStream::work(1);
  lengths.add_sample(work, 900 * kLightUs);
  for (int left = 100; left > 0; --left) lengths.add_rough_sample(work, {3 * kLightUs, 6 * kLightUs, true});
  CHECK(lengths.of(work).mean < 4 * kLightUs);
  lengths.add_rough_sample(work, {50 * kLightUs, 53 * kLightUs, true});
  CHECK(lengths.of(work).mean < 4 * kLightUs);
}

TEST_CASE("a reading that is far too short is put down to an early start only if the work is steady") {
  hooks::Lengths lengths;
  const hooks::LogEntry work = LightStream::work(1);
  const hooks::RoughLength too_short{2000, 14'000, GENERATE(true, false)};
  for (int left = 30; left > 0; --left) lengths.add_sample(work, 9000);
  SECTION("now and then") {
    for (int left = 100; left > 0; --left) {
      CHECK(lengths.add_rough_sample(work, too_short) == 9000);
      lengths.add_rough_sample(work, {9000, 14'000});
    }
    CHECK(lengths.of(work).mean == 9000);
  }
  SECTION("but not every time") {
    for (int left = 200; left > 0; --left) lengths.add_rough_sample(work, too_short);
    CHECK(lengths.of(work).mean < 2100);
  }
  SECTION("nor if the whole pair is shorter") { CHECK(lengths.add_rough_sample(work, {2000, 5000}) == 2000); }
  SECTION("nor if the work varies") {
    for (int left = 30; left > 0; --left) lengths.add_sample(work, left % 2 == 0 ? 2000 : 16'000);
    CHECK(lengths.add_rough_sample(work, too_short) == 2000);
  }
}

TEST_CASE("work that began and ended during a slow launch call is not taken for short") {
  LightStream stream;
  const tape::Timestamp returned = kLightStart + 22 * kLightUs;
  stream.queue.add(1, LightStream::work(1), {kLightStart, returned}, {});
  stream.sample(1, {kLightStart, returned + kLightUs}, {kLightStart, returned + kLightUs});
  CHECK(stream.lengths.of(LightStream::work(1)).mean == 10 * kLightUs);
  CHECK(stream.settled_total() == 10 * kLightUs);
  CHECK(stream.spans.at(0).start > kLightStart);
  CHECK(stream.spans.at(0).end <= returned + kLightUs);
}

TEST_CASE("short work is not learnt as long because the first event's call returned late") {
  const std::int64_t late_by = GENERATE(0, 2 * kLightUs, 8 * kLightUs);
  LightStream stream;
  const hooks::Position brief = stream.launch(5, kLightStart);
  const tape::Timestamp closed = kLightStart + 6500;
  const hooks::Bracket bracket{{}, brief, brief, kLightStart, closed, 3500 + late_by};
  stream.queue.see({bracket, {kLightStart - late_by, closed}, {0, kLightStart + kLightMs}}, stream.clock);
  stream.lengths.add_sample(LightStream::work(5), 1500);
  CHECK(stream.lengths.of(LightStream::work(5)).mean == 1500);
}

TEST_CASE("the shares of a chain are guesses if two of its links are unknown, though it was not timed") {
  LightStream stream;
  std::vector<bool> guessed;
  hooks::StreamQueue queue(stream.lengths,
                           [&](const hooks::Operation& each) { guessed.push_back(each.has_guessed_share); });
  for (const std::vector<std::uint64_t>& chain : {std::vector<std::uint64_t>{5, 1, 6}, {7}, {8, 2}, {1, 9}}) {
    for (const std::uint64_t key : chain) {
      hooks::LogEntry link = LightStream::work(key);
      link.is_dependent = key != chain.front();
      queue.add(++stream.position, link, {kLightStart, kLightStart + 3 * kLightUs}, {});
    }
  }
  queue.settle_all(kLightStart + kLightMs);
  CHECK(guessed == std::vector{true, false, true, false, false, false, false, false});
}

TEST_CASE("a sample whose launch loaded code is not trusted") {
  LightStream stream;
  stream.queue.add(1, LightStream::work(1), {kLightStart, kLightStart + 5 * kLightMs}, {});
  const tape::Timestamp closed = kLightStart + 5 * kLightMs + kLightUs;
  CHECK(stream.sample(1, {kLightStart, closed}, {kLightStart, closed + 10'400}) == nullptr);
  CHECK(stream.settled_total() == 10 * kLightUs);
}

TEST_CASE("a slow wait or a slow event long after the work does not lengthen it") {
  LightStream stream;
  const tape::Timestamp later = kLightStart + 50 * kLightMs;
  const hooks::Position first = stream.launch(2, kLightStart);
  SECTION("a wait") { stream.queue.awaited(first, {later, later + 40 * kLightUs}, true); }
  SECTION("a second event that was left for the next call") {
    CHECK(stream.sample(first, {kLightStart, later}, {kLightStart, later + 40 * kLightUs}) == nullptr);
  }
  CHECK(stream.settled_total() == 100 * kLightUs);
}

TEST_CASE("a call that waits for its work gives its length, though the second event is held up") {
  LightStream stream;
  hooks::LogEntry blocking = LightStream::work(9);
  blocking.runs_in_call = blocking.ends_in_call = true;
  const tape::Timestamp closed = kLightStart + 51 * kLightMs;
  stream.queue.add(1, blocking, {kLightStart, kLightStart + 50 * kLightMs}, {});
  CHECK(stream.sample(1, {kLightStart, closed}, {kLightStart, closed}) == nullptr);
  CHECK(std::abs(stream.settled_total() - 50 * kLightMs) < 20 * kLightUs);
}

TEST_CASE("a wait that ends far later or sooner than expected corrects the work before it") {
  const std::int64_t taken = GENERATE(300 * kLightMs, 600 * kLightUs);
  LightStream stream;
  for (int launch = 0; launch < 20; ++launch)
    stream.launch(launch % 2 == 0 ? 2 : 1, kLightStart + launch * 4 * kLightUs);
  stream.queue.awaited(stream.position, {kLightStart + 80 * kLightUs, kLightStart + taken}, true);
  CHECK(std::abs(stream.settled_total() - taken) < 40 * kLightUs);
  for (std::size_t index = 1; index < stream.spans.size(); ++index)
    CHECK(stream.spans[index].start >= stream.spans[index - 1].end);
}

TEST_CASE("work that was still running when recording resumed is not charged to what follows it") {
  LightStream stream;
  stream.queue.add(++stream.position, {.effect = hooks::Effect::kUnseen}, {kLightStart, kLightStart}, {});
  const hooks::Position first = stream.launch(2, kLightStart + 1000);
  for (int launch = 1; launch < 10; ++launch) stream.launch(2, kLightStart + launch * 10 * kLightUs);
  const tape::Timestamp free = kLightStart + 30 * kLightMs;
  stream.queue.awaited(stream.position, {kLightStart + kLightMs, free + kLightMs + 20 * kLightUs}, true);
  CHECK(stream.sample(first, {kLightStart, kLightStart + 5000}, {free, free + 103'000}) != nullptr);
  CHECK(std::abs(stream.settled_total() - kLightMs) < 10 * kLightUs);
  CHECK(std::abs(stream.spans.at(0).start - free) < 20 * kLightUs);
}

TEST_CASE("work that waits for another stream follows it, and shows that it has ended") {
  LightStream producer;
  LightStream consumer;
  producer.launch(2, kLightStart);
  consumer.position = 1;
  consumer.queue.add_wait(++consumer.position, {kLightStart + 4000, kLightStart + 5000}, producer.queue.milestone());
  consumer.queue.ended_by(consumer.launch(1, kLightStart + 6000), kLightStart + kLightMs);
  consumer.settled_total();
  REQUIRE(producer.spans.size() == 1);
  CHECK(consumer.spans.at(0).start >= producer.spans[0].end);
}

TEST_CASE("work that has started is still unfinished once the waits that its launch implied have ended") {
  LightStream other;
  LightStream stream;
  other.launch(1, kLightStart);
  stream.position = 1;
  stream.queue.add_wait(2, {kLightStart + 4000, kLightStart + 5000}, other.queue.milestone());
  const hooks::Position hung = stream.launch(2, kLightStart + 4000);
  stream.queue.see(hooks::StreamCheck{{}, hung, kLightStart + kLightMs, hooks::StreamCheck::Says::kStarted});
  CHECK(stream.settled_total() == 0);
  CHECK(stream.queue.unfinished().count == 1);
}

TEST_CASE("a stream that is only presumed to have ended does not clear the one that it waits for") {
  LightStream hung;
  LightStream waiting;
  hung.launch(2, kLightStart);
  waiting.position = 1;
  waiting.launch(1, kLightStart);
  waiting.queue.add_wait(++waiting.position, {kLightStart + 4000, kLightStart + 5000}, hung.queue.milestone());
  waiting.launch(1, kLightStart + 6000);
  waiting.queue.settle_unconfirmed(kLightStart + kLightMs, kLightStart + 1000 * kLightMs);
  CHECK(waiting.spans.size() == 1);
  CHECK(hung.queue.unfinished().count == 1);
}

TEST_CASE("a mark that was long in coming lengthens the work before it, though that is already known to have ended") {
  LightStream stream;
  stream.queue.add_mark(1, stream.launch(2, kLightStart));
  for (const std::int64_t time : {100 * kLightMs, 200 * kLightMs})
    stream.queue.see_mark(0, {kLightStart + time, kLightStart + time});
  stream.queue.ended_by(stream.position, kLightStart + 250 * kLightMs);
  stream.queue.see_mark(1, {kLightStart + 300 * kLightMs, kLightStart + 300 * kLightMs});
  CHECK(std::abs(stream.settled_total() - 200 * kLightMs) < 10 * kLightUs);
}

TEST_CASE("a sample that was unfinished before a fault does not clear the launches after it") {
  LightStream stream;
  const hooks::Position sampled = stream.launch(1, kLightStart);
  stream.launch(2, kLightStart + kLightUs);
  stream.queue.see(hooks::StreamCheck{{}, sampled, kLightStart + 5 * kLightUs, hooks::StreamCheck::Says::kNotEnded});
  CHECK(stream.queue.unfinished().candidates.size() == 1);
  CHECK(stream.queue.unfinished(false).candidates.size() == 2);
}

TEST_CASE("where there are no marks, each kind of launch is among the candidates for a hang") {
  LightStream stream;
  for (int launch = 0; launch < 1000; ++launch) stream.launch(launch == 700 ? 2 : 1, kLightStart + launch * kLightUs);
  const hooks::StreamQueue::Unfinished unfinished = stream.queue.unfinished();
  CHECK(unfinished.candidates.back()->entry.key == 2);
  CHECK(unfinished.ahead.back() == 700);
  CHECK(unfinished.count == 1000);
}

TEST_CASE("the candidates for a hang lie between the last mark that was reached and the next") {
  LightStream stream;
  constexpr std::uint32_t kFirstMark = UINT32_MAX - 1;  // So that their numbers wrap round.
  for (std::uint32_t mark = 0; mark < 4; ++mark) {
    for (int launch = 0; launch < 16; ++launch) stream.launch(1, kLightStart);
    stream.queue.add_mark(kFirstMark + mark, stream.position);
  }
  stream.launch(1, kLightStart);
  stream.queue.see_mark(kFirstMark + 1, {kLightStart, kLightStart + kLightMs});
  const hooks::StreamQueue::Unfinished found = stream.queue.unfinished();
  REQUIRE(found.candidates.size() == 16);
  CHECK(found.candidates.front()->position == 33);
  CHECK(found.count == 33);
  CHECK(stream.queue.is_known_busy());

  stream.queue.see_mark(kFirstMark + 3, {kLightStart, kLightStart + kLightMs});
  CHECK(!stream.queue.is_known_busy());
}

TEST_CASE("a GPU's clock is followed for an hour as it drifts, even if its stream is never idle") {
  const double drift = GENERATE(-40e-6, 40e-6);
  const std::int64_t queued = GENERATE(0 * kLightMs, 30 * kLightMs);
  std::mt19937_64 random = seeded(7);
  hooks::GpuClock clock;
  std::int64_t worst = 0;
  // Of the samples that come every millisecond, these are the last to have ended and the first not to, at each look.
  for (tape::Timestamp look = kLightStart; look < kLightStart + 3'600'000 * kLightMs; look += 100 * kLightMs) {
    const tape::Timestamp before = look - 60 * kLightUs - static_cast<std::int64_t>(random() % kLightMs);
    for (const tape::Timestamp start : {before, before + kLightMs + 60 * kLightUs}) {
      const auto on_gpu = static_cast<tape::Timestamp>(static_cast<double>(start) * (1 + drift)) - 12345;
      const bool is_first = look == kLightStart;
      const tape::TimeSpan ended =
          start == before ? tape::TimeSpan{0, look} : tape::TimeSpan{look, look + 100 * kLightMs};
      const hooks::Reading reading{
          {{}, 1, 1, start - (is_first ? 0 : queued)}, {on_gpu, on_gpu + 50 * kLightUs}, ended};
      worst = std::max(worst, std::abs(clock.place(reading, is_first).start - start));
    }
  }
  CHECK(worst < (queued == 0 ? kLightUs : 500 * kLightUs));
}

TEST_CASE("a thread that is preempted as it records an event does not move the GPU's clock") {
  hooks::GpuClock clock;
  const auto start_of = [&](tape::Timestamp sent, std::int64_t call) {
    const hooks::Bracket bracket{{}, 1, 1, sent - 900 + call, 0, call};
    return clock.place({bracket, {sent - 777, sent - 777 + kLightUs}, {0, sent + 100 * kLightMs}}, true).start;
  };
  CHECK(start_of(kLightStart, 900) == kLightStart);
  CHECK(start_of(kLightStart + kLightMs, 5 * kLightMs) == kLightStart + kLightMs);
}

TEST_CASE("a call that began long ago is placed by the clocks as they were then") {
  const auto time_of = [](std::int64_t tenth) { return kLightStart + tenth * 100 * kLightMs + tenth * tenth / 10; };
  hooks::TickConverter ticks({0, time_of(0)});
  constexpr std::int64_t kRounds = 5000;
  for (std::int64_t tenth = 1; tenth <= kRounds; ++tenth)
    ticks.add({static_cast<tape::Ticks>(tenth) * 1000, time_of(tenth)});
  CHECK(ticks.time_at(0) == time_of(0));
  CHECK(ticks.time_at((kRounds - 10) * 1000) == time_of(kRounds - 10));
  CHECK(std::abs(ticks.time_at((kRounds - 1000) * 1000) - time_of(kRounds - 1000)) < kLightUs);
}

}  // namespace cutape::test
