// What is assumed of the times around a piece of work, in nanoseconds. They are counted as if the GPU passed an event
// on an idle stream the moment that its call returned, which puts all work a few microseconds early.
//
// On an H200, a pair of events reads about 3.0 µs more than CUPTI gives for its kernel if it was queued behind other
// work, and 2.5 more behind the sampler's delay. On an idle stream the excess is the driver's launch call, and then
// `kCallToStart` and `kEndToEvent`.
#pragma once

#include <cstdint>

namespace cutape::hooks {

inline constexpr std::int64_t kEventToStart = 2200;
inline constexpr std::int64_t kEndToEvent = 800;
inline constexpr std::int64_t kCallToStart = 600;
/// Between two pieces of work on a busy stream.
inline constexpr std::int64_t kQueuedGap = 1200;
/// For which the sampler keeps an idle stream busy, with this many memory barriers, before it times short work.
inline constexpr std::int64_t kDelay = 23'000;
inline constexpr unsigned kBarriersInDelay = 32;
inline constexpr std::int64_t kBiasAfterDelay = 2500;
/// For a launch whose call is slow, as one with kilobytes of arguments is.
inline constexpr std::int64_t kLongDelay = 2 * kDelay;
/// From the end of work to the return of a call that waits for it.
inline constexpr std::int64_t kEndToReturn = 5000;
/// From the start of a call that does its work before it returns, to the start of that.
inline constexpr std::int64_t kCallSetup = 4000;
/// An event that is passed later than this after its call had to wait for the work before it.
inline constexpr std::int64_t kEventJitter = 3000;
/// A call or an event that seems to have waited may only have been slow, as after a pause. It is not believed to have
/// caught the last moment of work that was over this many times as long.
inline constexpr std::int64_t kMaxWorkPerWait = 4;
inline constexpr std::int64_t kMinLength = 500;

}  // namespace cutape::hooks
