// A stand-in for the driver whose streams take time. Nothing runs: each piece of work is given its start and its end as
// it is launched, by the stream's order and an H200's latencies, and whoever asks later compares those with the clock.
// It is strict. A call that spoils a capture does, and one that uses what has been destroyed aborts.
//
// A kernel runs for as many nanoseconds as its first argument says. One whose name starts with "crash" faults.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace timed {

using Time = std::int64_t;
inline constexpr Time kNever = Time{1} << 61;

struct Capture {
  CUstreamCaptureMode mode{};
  std::thread::id thread;
  CUstream origin = nullptr;
  bool is_spoilt = false;
  std::size_t nodes = 0;
  Time length = 0;
};

}  // namespace timed

// NOLINTBEGIN(readability-identifier-naming): the driver's header names these.
struct CUctx_st {
  unsigned long long serial = 0;  ///< 0 while it is destroyed.
  timed::Time faults_at = timed::kNever;
  CUstream legacy = nullptr;
  std::vector<CUstream> streams;
  std::map<std::thread::id, CUstream> per_thread;
};

struct CUstream_st {
  enum class Last : std::uint8_t { kOther, kKernel, kEvent, kBarriers, kHostCopy };

  CUcontext context = nullptr;
  unsigned long long serial = 0;  ///< Its context's, or 0 once it has been destroyed.
  unsigned flags = 0;
  timed::Time free_at = 0;
  Last last{};
  bool is_flushed = false;  ///< Only events have come since some barriers.
  std::deque<timed::Time> ends;
  timed::Capture* capture = nullptr;
  bool is_on_copy_engine = false;  ///< Events and barriers go to the engine of the work before them.
};

struct CUevent_st {
  CUcontext context = nullptr;
  unsigned long long serial = 0;
  timed::Time time = 0;
  timed::Capture* capture = nullptr;
};

struct CUfunc_st {
  std::string name;  ///< Empty once it has been unloaded.
  bool is_of_library = false;
  bool is_loaded = false;
};

struct CUmod_st {
  std::vector<CUfunction> functions;
};

struct CUgraph_st {
  std::size_t nodes = 0;
  timed::Time length = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace timed {

struct Work {
  CUstream_st::Last kind{};
  Time length = 0;
  Time call = 0;  ///< How long its call takes.
  bool is_dependent = false;
  bool crashes = false;
};

struct Queued {
  CUresult result = CUDA_SUCCESS;
  Time end = 0;
  bool overlaps = false;  ///< It was let start beside the kernel before it.
};

struct Gpu {
  std::recursive_mutex mutex;  ///< The driver's one lock, which every call takes.
  std::vector<Capture*> captures;
  std::map<std::uintptr_t, std::pair<std::size_t, CUmemorytype>> memory;
  std::uint64_t events_recorded = 0;
  std::uint64_t values_written = 0;
  bool has_shut_down = false;
};

Gpu& gpu();
using Lock = std::scoped_lock<std::recursive_mutex>;

Time now();
void require(bool holds, const char* what);
/// The calling thread's stack of contexts, and its capture mode.
std::vector<CUcontext>& contexts();
CUcontext current();
CUstreamCaptureMode& capture_mode();

/// These three want the lock held. The first makes a default stream if it must.
CUstream find_stream(CUstream handle);
CUstream make_stream(CUcontext context, unsigned flags);
/// Spoils the captures that forbid this thread an unsafe call, or any use of `stream`, and gives the error.
CUresult check_captures(bool is_unsafe, CUstream stream = nullptr);

Queued enqueue(CUstream handle, const Work& work);
void write_at(Time time, std::uint32_t* address, std::uint32_t value);
/// What `stream`, or with none the whole context, has to finish.
Time busy_until(CUcontext context, CUstream stream);
CUresult status_at(CUcontext context, Time end);
CUresult wait_until(CUcontext context, Time end);
CUresult synchronize(CUstream handle);

}  // namespace timed
