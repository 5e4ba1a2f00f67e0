#include <future>

#include "injection/paused_launches.h"
#include "injection/probes/graph_gate.h"
#include "injection/probes/patch_lock.h"
#include "tests/support/catch.h"

namespace cutape::test {
namespace {

using injection::probes::GraphGate;

TEST_CASE("a graph's capture waits for a hold, and no hold is given during one", "[threads]") {
  GraphGate gate;
  GraphGate::Hold hold = gate.hold();
  REQUIRE(hold);
  std::future<void> begun = std::async(std::launch::async, [&] { gate.begin_capture(nullptr, nullptr); });
  CHECK(begun.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  CHECK_FALSE(gate.is_forced());
  hold.reset();
  begun.get();
  CHECK_FALSE(gate.hold());
  gate.forget(nullptr);
  CHECK(gate.hold());
}

TEST_CASE("a graph's capture goes ahead if a hold is never given up") {
  GraphGate gate;
  const GraphGate::Hold stuck = gate.hold();
  gate.begin_capture(nullptr, nullptr, std::chrono::milliseconds(1));
  CHECK_FALSE(gate.hold());
  CHECK(gate.is_forced());
  gate.end_capture(nullptr);
  CHECK_FALSE(gate.is_forced());
}

TEST_CASE("the end of one thread's capture, or of one that never began, does not end another's", "[threads]") {
  GraphGate gate;
  gate.begin_capture(nullptr, CU_STREAM_PER_THREAD);
  std::thread([&] {
    gate.begin_capture(nullptr, CU_STREAM_PER_THREAD);
    gate.end_capture(CU_STREAM_PER_THREAD);
    gate.end_capture(CU_STREAM_PER_THREAD);
  }).join();
  CHECK_FALSE(gate.hold());
  gate.end_capture(nullptr);
  CHECK(gate.hold());
}

TEST_CASE("a flush and a call that may patch take turns, and neither waits for ever", "[threads]") {
  using injection::probes::PatchLock;
  using enum PatchLock::For;
  using std::chrono_literals::operator""ms;
  PatchLock lock;
  PatchLock::Turn call = lock.take(kCall, 0ms);
  REQUIRE(call);
  CHECK_FALSE(lock.take(kFlush, 1ms));
  std::future<PatchLock::Turn> flush = std::async(std::launch::async, [&] { return lock.take(kFlush, 60'000ms); });
  CHECK(flush.wait_for(100ms) == std::future_status::timeout);
  call.reset();
  CHECK_FALSE(lock.take(kCall, 1ms));  // The flush was there first.
  PatchLock::Turn stuck = flush.get();
  CHECK_FALSE(lock.take(kCall, 3'600'000ms));
  stuck.reset();
  CHECK(lock.take(kCall, 0ms));
}

TEST_CASE("only the launches that were made during a pause are left out") {
  injection::PausedLaunches launches;
  std::string seen;
  for (std::uint32_t correlation = 1; correlation <= 8; ++correlation) {
    if (correlation % 2 == 1) launches.set_paused(correlation % 4 == 1);
    launches.note_launch(correlation);
  }
  for (std::uint32_t correlation = 0; correlation <= 9; ++correlation)
    seen += launches.contains(correlation) ? 'p' : '-';
  CHECK(seen == "-pp--pp---");
}

}  // namespace
}  // namespace cutape::test
