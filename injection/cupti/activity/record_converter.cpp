#include "injection/cupti/activity/record_converter.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "base/text/kernel_names.h"
#include "base/text/quoting.h"
#include "injection/recorder/this_process.h"

namespace cutape::cupti {
namespace {

/// Small enough to stay in the cache, and to hold the event queue's lock only briefly.
constexpr std::size_t kBatchSize = 512;
constexpr std::size_t kBatchText = 64 << 10;
constexpr std::size_t kMaxKnownThreads = 4096;

// The tape numbers these as CUPTI does.
static_assert(number(tape::Direction::kPtoP) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
static_assert(number(tape::Memory::kManagedStatic) == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC);
static_assert(tape::number(tape::Target::Action::kAwaitContext) ==
              CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE);

/// To time whole graphs, an old CUPTI adds a kernel to each.
bool is_cuptis_own(const layout::Kernel& kernel) {
  return kernel.graphId != 0 && kernel.name != nullptr && std::strcmp(kernel.name, "graphTraceKernel") == 0;
}
bool is_cuptis_own(const auto& /*other_work*/) { return false; }

std::uint32_t unsigned_value(std::int32_t value) { return static_cast<std::uint32_t>(value); }

/// CUPTI numbers the kinds of overhead in their upper half.
std::size_t number_of(CUpti_ActivityOverheadKind kind) { return static_cast<std::size_t>(kind) >> 16; }
constexpr std::size_t kBufferRequest = 7;

std::string_view overhead_name(CUpti_ActivityOverheadKind kind) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"Driver: compiling PTX", "Profiler: flushing", "Profiler: instrumenting",
                                       "Profiler: setting up", "Driver: loading a module", "Driver: loading a kernel",
                                       "Driver: the launch queue is full", "Profiler: getting a buffer"});
  return kind != CUPTI_ACTIVITY_OVERHEAD_UNKNOWN && number_of(kind) < kNames.size() ? kNames[number_of(kind)]
                                                                                    : "Profiler: other";
}

}  // namespace

std::string_view RecordConverter::name_of(const layout::Kernel& record, const GraphLabels::Label& label) {
  const LaunchNames::Name known =
      record.graphId != 0 ? label.kernel : state_.names.of_launch(tape::CorrelationId{record.correlationId});
  return record_text(known != nullptr ? known->c_str() : record.name, sink_);
}

tape::Event RecordConverter::event_of(const layout::Kernel& record, const tape::Work& work,
                                      const GraphLabels::Label& label) {
  const std::string_view name = name_of(record, label);
  if (state_.device_launches.is_first_launcher(name)) {
    state_.notify(
        {fmt::format("work launched from the GPU is missing: {} can launch kernels or graphs, and CUPTI has "
                     "no records of them",
                     in_quotes(short_kernel_name(KernelNames().find(name).readable)))});
  }
  shapes_.push_back({name,
                     {unsigned_value(record.gridX), unsigned_value(record.gridY), unsigned_value(record.gridZ)},
                     {unsigned_value(record.blockX), unsigned_value(record.blockY), unsigned_value(record.blockZ)},
                     record.registersPerThread,
                     unsigned_value(record.staticSharedMemory),
                     unsigned_value(record.dynamicSharedMemory)});
  return tape::Kernel{work, &shapes_.back()};
}

template <class Record>
tape::Event RecordConverter::event_of(const Record& record, const tape::Work& work,
                                      const GraphLabels::Label& /*label*/) {
  if constexpr (std::is_same_v<Record, layout::GraphRun>) {
    return tape::GraphRun{work};
  } else if constexpr (std::is_same_v<Record, layout::Memset>) {
    return tape::Memset{work, record.bytes, record.value, static_cast<tape::Memory>(record.memoryKind)};
  } else {
    tape::Copy copy{work, record.bytes, tape::Direction{record.copyKind}, tape::Memory{record.srcKind},
                    tape::Memory{record.dstKind}};
    if constexpr (std::is_same_v<Record, layout::PeerCopy>) {
      copy.source_device = tape::DeviceId{record.srcDeviceId};
      copy.destination_device = tape::DeviceId{record.dstDeviceId};
    }
    return copy;
  }
}

bool RecordConverter::convert_work(const CUpti_Activity& record, std::optional<tape::TimeSpan> provisional) {
  const auto convert_one = [&](const auto& work) {
    const tape::CorrelationId launch{work.correlationId};
    if (state_.paused_launches.contains(work.correlationId) || is_cuptis_own(work)) return true;
    if (!std::is_same_v<decltype(work), const layout::Kernel&> && state_.own_work.has_copy(launch)) return true;
    if (!provisional && (work.start == 0 || work.end == 0)) {
      sink_.count_loss(tape::LossCause::kNoTimes, 1);
      return true;
    }
    const GraphLabels::Label label = label_of(layout::node_of(work), work.correlationId);
    events_.push_back(
        event_of(work,
                 {provisional ? *provisional : clock_.convert(work.start, work.end), tape::DeviceId{work.deviceId},
                  tape::ContextId{work.contextId}, tape::StreamId{work.streamId}, launch,
                  state_.twins.original_of(work.graphId), provisional.has_value(), layout::node_of(work),
                  label.ranges ? *labels_in_use_.emplace_back(label.ranges) : std::string_view(), label.stack},
                 label));
    return true;
  };
  return layout::visit_work(record, convert_one).has_value();
}

void RecordConverter::convert_provisionally(const CUpti_Activity& record, tape::TimeSpan span) {
  if (events_.size() >= kBatchSize) send();
  convert_work(record, span);
  // The record of its context may be in the buffer that CUPTI withholds.
  if (const auto device = layout::visit_work(record, [](const auto& work) { return tape::DeviceId{work.deviceId}; }))
    gpus_.use(*device);
}

void RecordConverter::convert(const layout::Call& record) {
  const tape::Api api = record.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? tape::Api::kRuntime : tape::Api::kDriver;
  const CallTable::Function& function = calls_.function(api, record.cbid);
  if (tape::ThreadId{record.threadId} == own_thread_ ||
      (api == tape::Api::kDriver &&
       state_.own_work.has_driver_call(tape::CorrelationId{record.correlationId}, record.cbid)))
    return;
  // An old CUPTI sends every call, whatever it was asked for.
  if (settings_.api_records() == settings::ApiDetail::kNone) return;
  if (settings_.api == settings::ApiDetail::kLean && !is_lean(function, settings_)) return;
  if (record.start == 0 || record.end == 0) return sink_.count_loss(tape::LossCause::kNoTimes, 1);

  tape::Call call{clock_.convert(record.start, record.end),
                  tape::ThreadId{record.threadId},
                  tape::CorrelationId{record.correlationId},
                  api,
                  function.purpose,
                  record.cbid,
                  function.name,
                  {}};
  if (const auto& [of, target] = targets_[record.correlationId % targets_.size()]; of == record.correlationId)
    call.target = target;
  keep(call, record.returnValue);
}

void RecordConverter::add(tape::Call call, std::uint32_t result) {
  if (call.thread == own_thread_) return;
  if (events_.size() >= kBatchSize || call.arguments.size() > arguments_.capacity() - arguments_.size()) send();
  if (arguments_.empty()) arguments_.reserve(std::max(kBatchText, call.arguments.size()));
  const std::size_t start = arguments_.size();
  call.arguments = std::string_view(arguments_.append(call.arguments)).substr(start);
  faults_.forgo_launch_times();
  keep(call, result);
}

void RecordConverter::keep(tape::Call call, std::uint32_t result) {
  if (result != 0) {
    std::string& name = error_names_[{call.api, result}];
    if (name.empty()) name = error_name(call.api, result);
    call.error = name;
  }
  call.stack = state_.stacks.of(call.correlation);
  note_thread(call.thread);
  faults_.see(call, result);
  events_.emplace_back(call);
}

void RecordConverter::note_target(std::uint32_t correlation, const tape::Target& target) {
  targets_[correlation % targets_.size()] = {correlation, target};
}

void RecordConverter::convert(const layout::Migration& record) {
  if (record.start == 0 || record.end == 0) return sink_.count_loss(tape::LossCause::kNoTimes, 1);
  if (const auto copy = state_.migrations.convert(record, clock_.convert(record.start, record.end)))
    events_.emplace_back(*copy);
}

void RecordConverter::convert(const layout::Overhead& record) {
  const tape::ThreadId thread{record.objectId.pt.threadId};
  if (record.objectKind != CUPTI_ACTIVITY_OBJECT_THREAD || record.start == 0 || record.end == 0 ||
      thread == own_thread_)
    return;
  // CUPTI's threads and ours flush all the time, and hold the program up no more than by being there.
  const bool on_behalf_of_buffers = record.overheadKind == CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH ||
                                    number_of(record.overheadKind) == kBufferRequest;
  if (on_behalf_of_buffers && !known_threads_.contains(thread)) return;
  events_.emplace_back(
      tape::Overhead{clock_.convert(record.start, record.end), thread, overhead_name(record.overheadKind)});
}

void RecordConverter::note_thread(tape::ThreadId thread) {
  if (known_threads_.size() >= kMaxKnownThreads) known_threads_.clear();
  if (known_threads_.insert(thread).second) recorder::declare_system_name(sink_, thread);
}

void RecordConverter::declare(const layout::Device& record) {
  if (record.isCudaVisible == 0) return;
  sink_.declare(tape::Device{
      tape::DeviceId{record.id}, std::string(record_text(record.name, sink_)), record.computeCapabilityMajor,
      record.computeCapabilityMinor, record.globalMemorySize, record.globalMemoryBandwidth, record.numMultiprocessors,
      record.coreClockRate, record.numThreadsPerWarp, record.maxThreadsPerBlock, record.maxRegistersPerBlock,
      record.maxSharedMemoryPerBlock, record.maxWarpsPerMultiprocessor, record.maxBlocksPerMultiprocessor,
      record.maxRegistersPerMultiprocessor, record.maxSharedMemoryPerMultiprocessor});
  const CUuuid uuid = record.isMigEnabled != 0 ? record.migUuid : record.uuid;
  gpus_.identify(tape::DeviceId{record.id}, std::bit_cast<recorder::GpuWatch::Uuid>(uuid));
}

void RecordConverter::declare_context(const CUpti_Activity& record) {
  if (record.kind != CUPTI_ACTIVITY_KIND_CONTEXT) {
    const auto& green = layout::as<layout::GreenContext>(record);
    gpus_.use(tape::DeviceId{green.device});
    return sink_.declare(
        tape::Context{tape::ContextId{green.context}, tape::DeviceId{green.device}, {}, green.multiprocessors});
  }
  const auto& context = layout::as<layout::PartitionedContext>(record);
  const bool is_green = state_.cupti_version >= layout::kPartitionedContextVersion && context.isGreenContext != 0;
  faults_.see_context();
  gpus_.use(tape::DeviceId{context.deviceId});
  sink_.declare(tape::Context{tape::ContextId{context.contextId}, tape::DeviceId{context.deviceId},
                              tape::StreamId{context.nullStreamId}, is_green ? context.numMultiprocessors : 0U});
}

void RecordConverter::convert(const CUpti_Activity& record) {
  if (events_.size() >= kBatchSize && record.kind != CUPTI_ACTIVITY_KIND_MARKER_DATA) send();
  if (convert_work(record, std::nullopt)) return;
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return convert(layout::as<layout::Call>(record));
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: {
      const auto& wait = layout::as<layout::Wait>(record);
      if (wait.type > CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE) return;
      const auto known = [](std::uint32_t id) { return id != UINT32_MAX ? id : 0; };
      return note_target(wait.correlationId,
                         {static_cast<tape::Target::Action>(wait.type), tape::ContextId{wait.contextId},
                          tape::StreamId{known(wait.streamId)}, known(wait.cudaEventId)});
    }
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      const auto& event = layout::as<layout::EventRecord>(record);
      return note_target(event.correlationId,
                         {tape::Target::Action::kRecordEventOnStream, tape::ContextId{event.contextId},
                          tape::StreamId{event.streamId}, event.eventId});
    }
    case CUPTI_ACTIVITY_KIND_MEMORY2: {
      const auto& memory = layout::as<layout::Memory>(record);
      return state_.memory.add(clock_.convert(memory.timestamp), memory);
    }
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL: {
      const auto& pool = layout::as<layout::MemoryPool>(record);
      return state_.memory.add(clock_.convert(pool.timestamp), pool);
    }
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return convert(layout::as<layout::Migration>(record));
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return convert(layout::as<layout::Overhead>(record));
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return declare(layout::as<layout::Device>(record));
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      return declare_context(record);
    case CUPTI_ACTIVITY_KIND_MARKER: {
      const auto& marker = layout::as<layout::Marker>(record);
      return events_.push_back(markers_.convert(marker, clock_.convert(marker.timestamp)));
    }
    case CUPTI_ACTIVITY_KIND_MARKER_DATA:
      return markers_.apply(layout::as<layout::MarkerData>(record), events_);
    case CUPTI_ACTIVITY_KIND_NAME:
      return markers_.declare(layout::as<layout::Name>(record));
    default:  // It is newer than the headers, or another client in the process turned it on.
      if (record.kind == layout::kGreenContextKind) declare_context(record);
      return;
  }
}

void RecordConverter::end_buffer(bool buffer_full) {
  if (buffer_full) markers_.hold_last(events_);
  send();
}

void RecordConverter::send() {
  if (!events_.empty()) sink_.record(events_);
  events_.clear();
  shapes_.clear();
  arguments_.clear();
  labels_in_use_.clear();
}

}  // namespace cutape::cupti
