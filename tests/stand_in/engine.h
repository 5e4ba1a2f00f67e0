#pragma once

#include <cupti.h>

#include <array>
#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/stand_in/capture_file.h"

namespace cutape::stand_in {

/// The stand-in CUPTI's state. Like the real one, it fills a buffer for each thread with the records that are turned
/// on, times a thread's launches in order up to the first that has not ended, and withholds a buffer that has one
/// without times. What it shows of its insides is what injection/cupti/recovery/cupti_internals.h describes.
class Engine {
 public:
  /// Loads the capture that $STAND_IN_CAPTURE names.
  static Engine& get();

  const Capture& capture() const { return capture_; }
  /// Runs on from the moment at which the capture began.
  std::uint64_t now() const;
  /// 0 if the capture has no record of this kind.
  std::size_t size_of(std::uint32_t kind) const;

  void subscribe(CUpti_CallbackFunc callback) { callback_ = callback; }
  void register_buffers(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete);
  void enable_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  void enable(CUpti_ActivityKind kind, bool on);
  bool is_on(CUpti_ActivityKind kind);
  void enable_call(CUpti_ActivityKind kind, CUpti_CallbackId id, bool on);
  void flush(bool forced);
  std::size_t take_dropped();

  /// Appends the captured records, each buffer's at the time when the real CUPTI delivered it.
  void play();
  /// Appends the captured records of one kind, now.
  void dump(CUpti_ActivityKind kind);
  /// Appends a copy of the capture's first launch and its kernel, with the next correlation. The kernel starts when
  /// its stream is free, and with a `duration` of -1 it faults.
  void launch(std::uint32_t stream, std::int64_t duration, bool calls_back = false);
  /// Waits for every stream, as `cudaDeviceSynchronize` does. Returns whether there has been no fault.
  bool synchronize(bool calls_back = false);
  /// The same with no call.
  bool wait();
  /// If the client has asked for it.
  void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void call_profiler_api(bool start);
  void call_driver(CUpti_CallbackId id);
  /// Makes both callbacks of a call in context 1, which returns `result` and has no record.
  void call_driver(CUpti_CallbackId id, const void* parameters, CUresult result);
  void drop(std::size_t records);
  /// As `cudaDeviceReset` does. Returns whether the client took every record first.
  bool destroy_context();

 private:
  struct Buffer {
    std::uint8_t* bytes = nullptr;
    std::size_t size = 0;
    std::size_t used = 0;
    std::size_t untimed = 0;
  };
  struct Launch {
    const std::uint64_t* slot = nullptr;  ///< First, since the record's `reserved0` points here.
    std::array<std::uint64_t, 4> raw{};
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint8_t* record = nullptr;
    Buffer* buffer = nullptr;
  };
  struct Thread {
    std::list<Buffer> buffers;
    std::list<Launch> untimed;
  };

  Engine();

  bool is_enabled(const CUpti_Activity& record) const;
  /// Returns where the record went, or null if it was not kept.
  std::uint8_t* append(const std::vector<std::uint8_t>& record);
  /// Appends the records of two GPUs, and of a context on the first. With "mig" that one is a MIG instance.
  void describe_gpus(std::string_view kind);
  /// Numbers a call, and makes its callbacks if `calls_back`.
  std::uint32_t begin_call(CUpti_CallbackId id, bool calls_back);
  void append_call(std::uint32_t id, std::uint32_t correlation, std::uint64_t start, std::uint32_t result,
                   CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_RUNTIME);
  /// Does what the GPU has done for it by `time`.
  void write_slot(Launch& launch, std::uint64_t time) const;
  void flush(Thread& thread, bool forced);

  Capture capture_;
  std::chrono::steady_clock::time_point loaded_ = std::chrono::steady_clock::now();
  std::map<std::uint32_t, std::size_t> sizes_;
  std::vector<std::uint8_t> model_kernel_;
  std::vector<std::uint8_t> model_launch_;
  std::vector<std::uint8_t> model_device_;
  std::vector<std::uint8_t> model_context_;
  CUpti_CallbackFunc callback_ = nullptr;

  std::mutex mutex_;
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks_;
  std::set<CUpti_ActivityKind> kinds_;
  std::set<CUpti_ActivityKind> kinds_by_call_;
  std::map<std::pair<CUpti_ActivityKind, CUpti_CallbackId>, bool> calls_;
  std::map<pid_t, Thread> threads_;
  std::list<Launch> timed_;  ///< The latest, whose slots a client may still read.
  std::map<std::uint32_t, std::uint64_t> busy_until_;
  bool other_layout_ = false;     ///< Some other time is where cutape looks for a kernel's end.
  std::string gpus_to_describe_;  ///< From $STAND_IN_GPUS, until the first launch.
  bool faulted_ = false;
  std::size_t dropped_ = 0;
  std::uint32_t correlation_ = 0;
};

}  // namespace cutape::stand_in
