#include "tests/stand_in/timed/gpu.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace timed {
namespace {

using Last = CUstream_st::Last;

/// With this, calls and gaps take no time, so that what a hook adds is all that is left.
const bool kIsInstant = std::getenv("STAND_IN_INSTANT") != nullptr;
constexpr Time kCallToGpu = 2500;
/// After a millisecond with nothing to do, the GPU and the driver are slow to answer.
constexpr Time kWakeUp = 15'000;
constexpr Time kDozesAfter = 1'000'000;
/// Work that has to wait for another engine is late to see that it may start.
constexpr Time kEngineSwitch = 4000;
constexpr std::size_t kQueueSize = 1024;

struct Writes {
  std::mutex mutex;
  std::multimap<Time, std::pair<std::uint32_t*, std::uint32_t>> due;
};

Writes& writes() {
  static Writes& kept = *new Writes;
  return kept;
}

void make_due_writes() {
  const std::scoped_lock lock(writes().mutex);
  auto& due = writes().due;
  for (const Time time = now(); !due.empty() && due.begin()->first <= time; due.erase(due.begin()))
    std::atomic_ref(*due.begin()->second.first).store(due.begin()->second.second);
}

bool start_writing() {
  writes();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([] {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) make_due_writes();
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return true;
}

void pass_time_until(Time end) {
  constexpr Time kSpin = 150'000;
  for (Time left = 0; (left = end - now()) > 0;) {
    if (left > kSpin) std::this_thread::sleep_for(std::chrono::nanoseconds(left - kSpin));
  }
}

bool is_blocking(CUstream stream) { return (stream->flags & CU_STREAM_NON_BLOCKING) == 0; }

Time gap_before(const Work& work, const CUstream_st& stream) {
  if (kIsInstant) return 0;
  if (work.kind == Last::kEvent) return 800;
  if (stream.last != Last::kEvent) return 1200;
  return stream.is_flushed ? 1700 : 2200;
}

}  // namespace

Gpu& gpu() {
  static Gpu& kept = *new Gpu;
  return kept;
}

Time now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "stand-in: %s\n", what);
  std::abort();
}

std::vector<CUcontext>& contexts() {
  thread_local auto& stack = *new std::vector<CUcontext>;
  return stack;
}

CUcontext current() { return contexts().empty() ? nullptr : contexts().back(); }

CUstreamCaptureMode& capture_mode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

CUstream make_stream(CUcontext context, unsigned flags) {
  // A handle is used again as soon as it can be.
  for (CUstream spare : context->streams) {
    if (spare->serial == 0 && spare->free_at < now())
      return &(*spare = {context, context->serial, flags, 0, {}, false, {}, nullptr});
  }
  return context->streams.emplace_back(new CUstream_st{context, context->serial, flags, 0, {}, false, {}, nullptr});
}

CUstream find_stream(CUstream handle) {
  if (handle != nullptr && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    require(handle->serial != 0 && handle->serial == handle->context->serial, "a destroyed stream was used");
    return handle;
  }
  CUcontext context = current();
  require(context != nullptr && context->serial != 0, "a default stream was used with no context");
  CUstream& stream = handle == CU_STREAM_PER_THREAD ? context->per_thread[std::this_thread::get_id()] : context->legacy;
  if (stream == nullptr) stream = make_stream(context, 0);
  return stream;
}

CUresult check_captures(bool is_unsafe, CUstream stream) {
  CUresult result = CUDA_SUCCESS;
  for (Capture* capture : gpu().captures) {
    const bool is_own = capture->thread == std::this_thread::get_id();
    const bool forbids =
        is_own ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture_mode() != CU_STREAM_CAPTURE_MODE_RELAXED
               : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL;
    const bool is_implicit =
        stream != nullptr && stream == capture->origin->context->legacy && is_blocking(capture->origin);
    if (!is_implicit && !(is_unsafe && (forbids || (stream != nullptr && stream->capture == capture)))) continue;
    capture->is_spoilt = true;
    result = is_implicit ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return result;
}

Time busy_until(CUcontext context, CUstream stream) {
  if (stream != nullptr && stream != context->legacy) return stream->free_at;
  Time end = 0;
  for (CUstream each : context->streams) {
    if (stream == nullptr || is_blocking(each)) end = std::max(end, each->free_at);
  }
  return end;
}

Queued enqueue(CUstream handle, const Work& work) {
  if (!kIsInstant) pass_time_until(now() + work.call);
  std::unique_lock lock(gpu().mutex);
  if (gpu().has_shut_down) return {CUDA_ERROR_DEINITIALIZED};
  CUstream stream = find_stream(handle);
  CUcontext context = stream->context;
  if (const CUresult refusal = check_captures(false, stream); refusal != CUDA_SUCCESS) return {refusal};
  if (Capture* capture = stream->capture) {
    capture->nodes += work.kind != Last::kEvent ? 1 : 0;
    capture->length += work.length;
    return {};
  }
  if (stream->ends.size() == kQueueSize) {
    const Time room = stream->ends.front();
    stream->ends.pop_front();
    lock.unlock();
    if (room > now()) wait_until(context, room);
    lock.lock();
  }
  const Time called = now();
  // Any sooner, a thread that is held up would not see a value that was written before its work arrived.
  if (!kIsInstant) make_due_writes();
  if (called >= context->faults_at) return {CUDA_ERROR_LAUNCH_FAILED};

  const bool overlaps = work.is_dependent && stream->last == Last::kKernel;
  Time free_at = busy_until(context, stream);
  if (is_blocking(stream) && context->legacy != nullptr) free_at = std::max(free_at, context->legacy->free_at);
  if (work.length > 0 && work.kind != Last::kBarriers) {
    const bool is_copy = work.kind == Last::kHostCopy;
    if (std::exchange(stream->is_on_copy_engine, is_copy) != is_copy && free_at > called + kCallToGpu)
      free_at += kEngineSwitch;
  }
  const Time start = std::max(
      free_at + (overlaps ? 0 : gap_before(work, *stream)),
      called + kCallToGpu + (called - free_at > kDozesAfter ? kWakeUp : 0) + (work.kind != Last::kEvent ? 600 : 0));
  if (work.crashes) context->faults_at = std::min(context->faults_at, start);
  stream->free_at = start >= context->faults_at ? kNever : std::min(start + work.length, kNever);
  stream->last = work.kind;
  if (work.kind != Last::kEvent) stream->is_flushed = work.kind == Last::kBarriers;
  stream->ends.push_back(stream->free_at);
  return {CUDA_SUCCESS, stream->free_at, overlaps};
}

void write_at(Time time, std::uint32_t* address, std::uint32_t value) {
  [[maybe_unused]] static const bool kIsWriting = start_writing();
  const std::scoped_lock lock(writes().mutex);
  writes().due.emplace_hint(writes().due.end(), time, std::pair(address, value));
}

CUresult status_at(CUcontext context, Time end) {
  const Time time = now();
  make_due_writes();
  if (time >= context->faults_at) return CUDA_ERROR_LAUNCH_FAILED;
  return time >= end ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult wait_until(CUcontext context, Time end) {
  pass_time_until(now() - end > kDozesAfter ? now() + kWakeUp : std::min(end, context->faults_at) + 1500);
  return status_at(context, end);
}

CUresult synchronize(CUstream handle) {
  std::unique_lock lock(gpu().mutex);
  CUstream stream = find_stream(handle);
  if (const CUresult refusal = check_captures(true, stream); refusal != CUDA_SUCCESS) return refusal;
  const Time end = busy_until(stream->context, stream);
  stream->last = Last::kOther;
  lock.unlock();
  return wait_until(stream->context, end);
}

}  // namespace timed
