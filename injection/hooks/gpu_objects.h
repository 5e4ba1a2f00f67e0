// What cutape keeps for each of the program's contexts and streams.
#pragma once

#include <cuda.h>

#include <atomic>
#include <memory>

#include "injection/hooks/sampling/budget.h"
#include "injection/hooks/sampling/event_pool.h"
#include "injection/hooks/sampling/mark_page.h"
#include "injection/hooks/sampling/site_table.h"

namespace cutape::hooks {

struct GpuContext {
  bool is_usable() const { return ended_at == 0 && holds == 0; }

  CUcontext handle = nullptr;
  unsigned long long serial = 0;  ///< The driver's number for it, which unlike its handle is never used again.
  tape::ContextId id{};
  CUdevice device = 0;
  tape::StreamId null_stream{};
  MarkPage* page = nullptr;

  std::atomic<CUdeviceptr> page_on_device = 0;  ///< 0 unless it has been pinned.
  std::atomic<bool> can_mark = false;
  std::atomic<bool> has_tried_pinning = false;
  std::atomic<bool> may_be_primary = true;  ///< The program has not been seen to create it.
  std::atomic<tape::Timestamp> ended_at = 0;
  std::atomic<int> holds = 0;  ///< Calls under way that may end it.
  /// Counts how often work has passed between the legacy stream, which has the odd turns, and the blocking ones.
  std::atomic<std::uint32_t> turn = 0;
  EventPool events;
  Budget budget;
};

enum class StreamKind : std::uint8_t { kLegacy, kPerThread, kBlocking, kNonBlocking };

/// What does not change while a stream lasts.
struct StreamInfo {
  tape::StreamId id{};
  CUstream handle = nullptr;  ///< Never null: a default stream has its explicit handle.
  StreamKind kind{};
  tape::ThreadId owner{};  ///< Of a per-thread stream.
  std::shared_ptr<GpuContext> context = nullptr;
  MarkPage* page = nullptr;
  std::atomic<std::uint32_t>* cell = nullptr;  ///< Where the GPU writes its marks. Null if there was no room.
};

/// These are used again and never freed, since a thread may still be in a wait for one that another has destroyed.
struct GpuStream {
  StreamInfo info;
  std::atomic<tape::StreamId> live_id;  ///< 0 once it has ended.

  // The program's threads write the rest.
  std::atomic<Position> logged;            ///< Its latest entry.
  std::atomic<std::uint32_t> marks;        ///< The number of its latest mark.
  std::atomic<std::uint32_t> unmarked;     ///< Launches since then, or since it was last waited for.
  std::atomic<std::uint32_t> turn;         ///< Its context's, when it was last given something.
  std::atomic<std::uint64_t> recent_keys;  ///< 16 bits of each of its last four.
  std::atomic<Site*> latest_kernel;        ///< Null if something has come since that a kernel cannot overlap.
  std::atomic<EventPair*> open_pair;       ///< Its first event has been recorded, and its second is yet to be.
  std::atomic<bool> follows_wait;          ///< The latest thing on it is a wait for an event.
  std::atomic<bool> follows_transfer;      ///< Its latest work is a copy to or from its GPU.
  std::atomic<bool> has_dependents;        ///< It has had dependent launches.
  std::atomic<bool> has_unlogged_work;     ///< Since its latest entry, as during a pause.
};

}  // namespace cutape::hooks
