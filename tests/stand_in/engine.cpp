#include "tests/stand_in/engine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "injection/cupti/activity/record_layouts.h"

namespace cutape::stand_in {
namespace {

namespace layout = cupti::layout;

/// A GPU's clock is not the host's.
constexpr std::uint64_t kGpuClockLag = 12'345'678'901;
constexpr std::size_t kSlotsKept = 10'000;

template <class Layout>
Layout& view(std::vector<std::uint8_t>& bytes) {
  return *reinterpret_cast<Layout*>(bytes.data());
}

}  // namespace

Engine& Engine::get() {
  static Engine& engine = *new Engine;
  return engine;
}

Engine::Engine() {
  const char* path = std::getenv("STAND_IN_CAPTURE");
  capture_ = Capture::load(path != nullptr ? path : "");
  for (CapturedBuffer& buffer : capture_.buffers) {
    for (CapturedRecord& record : buffer.records) {
      for (const auto& [offset, text] : record.texts) {
        const char* pointer = text.c_str();
        std::memcpy(&record.bytes[offset], static_cast<const void*>(&pointer), sizeof pointer);
      }
      const CUpti_ActivityKind kind = view<CUpti_Activity>(record.bytes).kind;
      sizes_[kind] = record.bytes.size();
      if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && model_kernel_.empty()) model_kernel_ = record.bytes;
      if (kind == CUPTI_ACTIVITY_KIND_DEVICE) model_device_ = record.bytes;
      if (kind == CUPTI_ACTIVITY_KIND_CONTEXT) model_context_ = record.bytes;
      if (kind == CUPTI_ACTIVITY_KIND_RUNTIME && model_launch_.empty() && !model_kernel_.empty() &&
          view<layout::Call>(record.bytes).correlationId == view<layout::Kernel>(model_kernel_).correlationId) {
        model_launch_ = record.bytes;
      }
    }
  }
  const char* layout = std::getenv("STAND_IN_LAYOUT");
  other_layout_ = layout != nullptr && std::string_view(layout) == "different";
  if (const char* gpus = std::getenv("STAND_IN_GPUS")) gpus_to_describe_ = gpus;
  loaded_ = std::chrono::steady_clock::now();
}

std::uint64_t Engine::now() const {
  return capture_.started +
         static_cast<std::uint64_t>(std::chrono::nanoseconds(std::chrono::steady_clock::now() - loaded_).count());
}

std::size_t Engine::size_of(std::uint32_t kind) const { return sizes_.contains(kind) ? sizes_.at(kind) : 0; }

void Engine::register_buffers(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
  const std::scoped_lock lock(mutex_);
  request_ = request;
  complete_ = complete;
}

void Engine::enable_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::scoped_lock lock(mutex_);
  callbacks_.emplace(domain, id);
}

void Engine::enable(CUpti_ActivityKind kind, bool on) {
  const std::scoped_lock lock(mutex_);
  kinds_.erase(kind);
  if (on) kinds_.insert(kind);
  std::erase_if(calls_, [&](const auto& call) { return call.first.first == kind; });
}

bool Engine::is_on(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(mutex_);
  return kinds_.contains(kind);
}

void Engine::enable_call(CUpti_ActivityKind kind, CUpti_CallbackId id, bool on) {
  const std::scoped_lock lock(mutex_);
  // A context takes single calls only if one was on when it was made.
  if (on && correlation_ == 0) kinds_by_call_.insert(kind);
  calls_[{kind, id}] = on;
}

void Engine::call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  std::unique_lock lock(mutex_);
  if (!callbacks_.contains({domain, id})) return;
  // So that a launch's kernel has the number that its callback had.
  if (const auto* call = static_cast<const CUpti_CallbackData*>(data);
      domain == CUPTI_CB_DOMAIN_DRIVER_API && call->correlationId > correlation_)
    correlation_ = call->correlationId - 1;
  lock.unlock();
  callback_(nullptr, domain, id, data);
}

bool Engine::is_enabled(const CUpti_Activity& record) const {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kinds_.contains(CUPTI_ACTIVITY_KIND_KERNEL)) return true;
  const bool is_call = record.kind == CUPTI_ACTIVITY_KIND_RUNTIME || record.kind == CUPTI_ACTIVITY_KIND_DRIVER;
  const bool in_context = is_call && layout::as<layout::Call>(record).cbid != CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount;
  const auto chosen = is_call ? calls_.find({record.kind, layout::as<layout::Call>(record).cbid}) : calls_.end();
  if (chosen == calls_.end()) return kinds_.contains(record.kind);
  return chosen->second && (kinds_.contains(record.kind) || kinds_by_call_.contains(record.kind) || !in_context);
}

std::uint8_t* Engine::append(const std::vector<std::uint8_t>& record) {
  if (!is_enabled(*reinterpret_cast<const CUpti_Activity*>(record.data()))) return nullptr;
  Thread& thread = threads_[::gettid()];
  if (thread.buffers.empty() || thread.buffers.back().used + record.size() > thread.buffers.back().size) {
    flush(thread, false);
    Buffer fresh;
    std::size_t max_records = 0;
    request_(&fresh.bytes, &fresh.size, &max_records);
    if (fresh.bytes == nullptr) {
      ++dropped_;
      return nullptr;
    }
    thread.buffers.push_back(fresh);
  }
  Buffer& buffer = thread.buffers.back();
  std::uint8_t* place = buffer.bytes + std::exchange(buffer.used, buffer.used + record.size());
  // The client has promised zeroed buffers.
  if (!std::all_of(place, place + record.size(), std::logical_not())) std::abort();
  std::ranges::copy(record, place);
  return place;
}

void Engine::write_slot(Launch& launch, std::uint64_t time) const {
  const std::uint64_t end = launch.end - kGpuClockLag + (other_layout_ ? 1'000'000 : 0);
  launch.raw = {launch.start <= time ? launch.start - kGpuClockLag : 0, 0, 0, launch.end <= time ? end : 0};
}

void Engine::flush(Thread& thread, bool forced) {
  const std::uint64_t time = now();
  bool in_order = true;
  for (auto launch = thread.untimed.begin(); launch != thread.untimed.end();) {
    // After a fault, the GPU's memory cannot be read.
    const bool ended = launch->end <= time && !faulted_;
    if (!faulted_) write_slot(*launch, time);
    in_order = in_order && ended;
    if (!in_order && !forced) {
      ++launch;
      continue;
    }
    auto& kernel = *reinterpret_cast<layout::Kernel*>(launch->record);
    kernel.start = ended ? launch->start : 0;
    kernel.end = ended ? launch->end : 0;
    kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    --launch->buffer->untimed;
    timed_.splice(timed_.end(), thread.untimed, launch++);
    if (timed_.size() > kSlotsKept) timed_.pop_front();
  }
  for (; !thread.buffers.empty() && thread.buffers.front().untimed == 0; thread.buffers.pop_front()) {
    const Buffer& buffer = thread.buffers.front();
    complete_(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
  }
}

void Engine::flush(bool forced) {
  const std::scoped_lock lock(mutex_);
  for (auto& [id, thread] : threads_) flush(thread, forced);
  std::erase_if(threads_, [](const auto& entry) { return entry.second.buffers.empty(); });
}

std::size_t Engine::take_dropped() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(dropped_, 0);
}

void Engine::drop(std::size_t records) {
  const std::scoped_lock lock(mutex_);
  dropped_ += records;
}

void Engine::play() {
  for (const std::uint64_t& id : capture_.started_ranges) {
    const CUpti_NvtxData call{"nvtxRangeStartA", nullptr, &id};
    call_back(CUPTI_CB_DOMAIN_NVTX, CUPTI_CBID_NVTX_nvtxRangeStartA, &call);
  }
  for (const CapturedBuffer& buffer : capture_.buffers) {
    std::this_thread::sleep_until(loaded_ + std::chrono::nanoseconds(buffer.delivered - capture_.started));
    const std::scoped_lock lock(mutex_);
    for (const CapturedRecord& record : buffer.records) append(record.bytes);
  }
}

void Engine::dump(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(mutex_);
  for (CapturedBuffer& buffer : capture_.buffers) {
    for (CapturedRecord& record : buffer.records) {
      if (view<CUpti_Activity>(record.bytes).kind == kind) append(record.bytes);
    }
  }
}

std::uint32_t Engine::begin_call(CUpti_CallbackId id, bool calls_back) {
  std::unique_lock lock(mutex_);
  const std::uint32_t correlation = ++correlation_;
  lock.unlock();
  const cuLaunchKernel_params parameters{};
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    const CUpti_CallbackData call{site, "", &parameters, nullptr, nullptr, nullptr, 1, nullptr, correlation};
    if (calls_back) call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  }
  return correlation;
}

void Engine::append_call(std::uint32_t id, std::uint32_t correlation, std::uint64_t start, std::uint32_t result,
                         CUpti_ActivityKind kind) {
  std::vector<std::uint8_t> bytes = model_launch_;
  view<layout::Call>(bytes) = {kind, id, start, now(), 0, static_cast<std::uint32_t>(::gettid()), correlation, result};
  append(bytes);
}

void Engine::describe_gpus(std::string_view kind) {
  append(model_context_);
  // The second has the same UUID, so it would have figures too if it were watched for no reason.
  for (const std::uint32_t id : {0U, 1U}) {
    auto& device = view<layout::Device>(model_device_);
    device.id = id;
    device.isMigEnabled = kind == "mig" ? 1 : 0;
    for (std::size_t index = 0; index < sizeof device.uuid; ++index) {
      device.uuid.bytes[index] = static_cast<char>(0xf0 + index);
      device.migUuid.bytes[index] = static_cast<char>(index);
    }
    append(model_device_);
  }
  flush(threads_[::gettid()], false);  // A real context takes longer to make than a client waits between flushes.
}

void Engine::launch(std::uint32_t stream, std::int64_t duration, bool calls_back) {
  const std::uint64_t called = now();
  const std::uint32_t correlation = begin_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, calls_back);
  const std::scoped_lock lock(mutex_);
  if (!gpus_to_describe_.empty()) describe_gpus(std::exchange(gpus_to_describe_, {}));
  const std::uint64_t start = std::max(now(), busy_until_[stream]);
  busy_until_[stream] = start + static_cast<std::uint64_t>(std::max<std::int64_t>(duration, 1));
  faulted_ = faulted_ || duration < 0;

  std::list<Launch> launch(1);
  launch.front().slot = launch.front().raw.data();
  auto& kernel = view<layout::Kernel>(model_kernel_);
  kernel.correlationId = correlation;
  kernel.streamId = stream;
  kernel.start = kernel.end = 0;
  kernel.reserved0 = &launch.front();
  if (std::uint8_t* record = append(model_kernel_)) {
    record[3] |= 0x80;  // The top bit of its kind.
    Thread& thread = threads_[::gettid()];
    launch.front().start = start;
    launch.front().end = busy_until_[stream];
    launch.front().record = record;
    launch.front().buffer = &thread.buffers.back();
    ++thread.buffers.back().untimed;
    thread.untimed.splice(thread.untimed.end(), launch);
  }
  append_call(view<layout::Call>(model_launch_).cbid, correlation, called, 0);
}

bool Engine::wait() {
  const std::uint64_t called = now();
  std::unique_lock lock(mutex_);
  std::uint64_t done = called;
  for (const auto& [stream, until] : busy_until_) done = std::max(done, until);
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::nanoseconds(done - called));
  lock.lock();
  return !faulted_;
}

bool Engine::synchronize(bool calls_back) {
  const std::uint64_t called = now();
  const std::uint32_t correlation = begin_call(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, calls_back);
  wait();
  const std::scoped_lock lock(mutex_);
  append_call(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, correlation, called,
              faulted_ ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS);
  return !faulted_;
}

void Engine::call_profiler_api(bool start) {
  CUpti_CallbackData call{};
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    call.callbackSite = site;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API,
              start ? CUPTI_DRIVER_TRACE_CBID_cuProfilerStart : CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, &call);
  }
}

void Engine::call_driver(CUpti_CallbackId id) {
  const std::scoped_lock lock(mutex_);
  append_call(id, correlation_, now(), CUDA_SUCCESS, CUPTI_ACTIVITY_KIND_DRIVER);
}

void Engine::call_driver(CUpti_CallbackId id, const void* parameters, CUresult result) {
  const std::uint32_t correlation = begin_call(id, false);
  auto* context = reinterpret_cast<CUcontext>(1);  // NOLINT(performance-no-int-to-ptr)
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    const CUpti_CallbackData call{site, "", parameters, &result, nullptr, context, 1, nullptr, correlation};
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  }
}

bool Engine::destroy_context() {
  const CUpti_ResourceData resource{};
  call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &resource);
  const std::scoped_lock lock(mutex_);
  return threads_.empty();
}

}  // namespace cutape::stand_in
