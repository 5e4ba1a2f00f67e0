#include "injection/hooks/registry.h"

#include <csignal>
#include <utility>

#include "injection/recorder/hidden_from_tsan.h"

namespace cutape::hooks {

std::uint32_t Registry::take_id(const void* handle, std::uint32_t& latest) {
  const auto reserved = reserved_ids_.extract({handle, &latest});
  return reserved ? reserved.mapped() : ++latest;
}

std::optional<std::uint32_t> Registry::reserve(const void* handle, std::uint32_t& latest) {
  constexpr std::size_t kMaxReserved = 16 << 10;
  if (reserved_ids_.size() >= kMaxReserved) return std::nullopt;
  const std::uint32_t id = take_id(handle, latest);
  return reserved_ids_[{handle, &latest}] = id;
}

std::optional<tape::StreamId> Registry::reserve_id(CUstream handle) {
  if (const GpuStream* known = known_stream(handle)) return known->info.id;
  const std::scoped_lock lock(mutex_);
  const std::optional<std::uint32_t> id = reserve(handle, latest_stream_);
  return id ? std::optional(tape::StreamId{*id}) : std::nullopt;
}

std::optional<tape::ContextId> Registry::reserve_id(CUcontext handle) {
  if (const std::shared_ptr<GpuContext> known = known_context(handle)) return known->id;
  const std::scoped_lock lock(mutex_);
  const std::optional<std::uint32_t> id = reserve(handle, latest_context_);
  return id ? std::optional(tape::ContextId{*id}) : std::nullopt;
}

std::shared_ptr<GpuContext> Registry::known_context(CUcontext handle) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto known = contexts_.find(handle);
  return known != contexts_.end() ? known->second : nullptr;
}

std::shared_ptr<GpuContext> Registry::context(CUcontext handle) noexcept try {
  if (handle == nullptr) driver_.get_context(&handle);
  if (handle == nullptr) return nullptr;
  const std::shared_ptr<GpuContext> known = known_context(handle);
  return known ? known : add(handle);
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
  return nullptr;
}

std::shared_ptr<GpuContext> Registry::add(CUcontext handle) {
  const recorder::HiddenFromTsan hidden;
  auto made = std::make_shared<GpuContext>();
  made->handle = handle;
  if (const driver::CurrentContext current(driver_, handle); !current || !driver_.context_device(&made->device))
    return nullptr;
  // A primary context that has been reset keeps its handle and its device until it is used again.
  if (driver_.context_serial(handle, &made->serial).code == CUDA_ERROR_CONTEXT_IS_DESTROYED) return nullptr;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = contexts_.find(handle); known != contexts_.end()) return known->second;
    if (spare_pages_.empty()) spare_pages_.push_back(&page_store_.emplace_back());
    made->page = spare_pages_.back();
    made->id = tape::ContextId{take_id(handle, latest_context_)};
    made->null_stream = tape::StreamId{++latest_stream_};
    contexts_.emplace(handle, made);
    spare_pages_.pop_back();
  }
  devices_.use(made->device);
  sink_.declare(tape::Context{made->id, static_cast<tape::DeviceId>(made->device), made->null_stream});
  return made;
}

GpuStream* Registry::known_stream(CUstream handle) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto known = streams_.find({handle, nullptr, {}});
  return known != streams_.end() ? known->second : nullptr;
}

GpuStream* Registry::find_or_add(const StreamKey& key) noexcept try {
  if (const std::scoped_lock lock(mutex_); streams_.contains(key)) return streams_.at(key);
  auto [handle, owner, thread] = key;
  StreamInfo info{{}, handle, handle == CU_STREAM_LEGACY ? StreamKind::kLegacy : StreamKind::kPerThread, thread};
  if (!is_default_stream(handle)) {
    unsigned flags = 0;
    if (!driver_.stream_context(handle, &owner) || !driver_.stream_flags(handle, &flags)) return nullptr;
    info.kind = (flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking;
  }
  if (owner != nullptr) info.context = context(owner);
  return info.context ? &add(key, std::move(info)) : nullptr;
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
  return nullptr;
}

GpuStream& Registry::add(const StreamKey& key, StreamInfo info) {
  constexpr std::size_t kMinSpares = 64;  // So that one is not used again while a thread may still be looking at it.
  const recorder::HiddenFromTsan hidden;
  const std::scoped_lock lock(mutex_);
  if (const auto known = streams_.find(key); known != streams_.end()) return *known->second;
  if (spare_streams_.size() <= kMinSpares) spare_streams_.push_front(&stream_store_.emplace_back());
  GpuStream& stream = *spare_streams_.front();
  spare_streams_.pop_front();

  info.id = info.kind == StreamKind::kLegacy ? info.context->null_stream
                                             : tape::StreamId{take_id(info.handle, latest_stream_)};
  info.page = info.context->page;
  info.cell = info.page->take_cell();
  stream.marks = info.cell != nullptr ? info.cell->load() : 0;
  stream.logged = stream.unmarked = 0;
  stream.recent_keys = 0;
  stream.latest_kernel = nullptr;
  stream.open_pair = nullptr;
  stream.follows_wait = stream.follows_transfer = stream.has_dependents = stream.has_unlogged_work = false;
  stream.live_id = info.id;
  stream.info = info;
  new_.emplace_back(&stream, std::move(info));
  return *(streams_[key] = &stream);
}

template <class Condition>
void Registry::end_streams(const Condition& is_ending) {
  std::erase_if(streams_, [&](const auto& each) {
    GpuStream& stream = *each.second;
    if (!is_ending(stream.info)) return false;
    stream.live_id = tape::StreamId{};
    if (EventPair* pair = stream.open_pair.exchange(nullptr)) stream.info.context->events.give_back(*pair);
    ended_.push_back(stream.info.id);
    ++epoch_;
    return true;
  });
}

void Registry::end_stream(CUstream handle) noexcept try {
  if (handle == nullptr || is_default_stream(handle)) return;
  {
    const std::scoped_lock lock(mutex_);
    reserved_ids_.erase({handle, &latest_stream_});
    end_streams([&](const StreamInfo& each) { return each.handle == handle; });
  }
  gate_.await_prober();
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
}

void Registry::end_context(GpuContext& context) noexcept try {
  {
    const std::scoped_lock lock(mutex_);
    if (context.ended_at != 0) return;
    context.ended_at = recorder::monotonic_now();
    contexts_.erase(context.handle);
    end_streams([&](const StreamInfo& each) { return each.context.get() == &context; });
    spare_pages_.push_back(context.page);
  }
  gate_.await_prober();
} catch (const std::exception& error) {
  sink_.count_loss(tape::cause_of(error), 1);
}

void Registry::end_streams_of_gone_threads() {
  const auto is_orphan = [](const StreamInfo& each) {
    return each.kind == StreamKind::kPerThread && ::tgkill(::getpid(), static_cast<pid_t>(each.owner), 0) != 0;
  };
  const std::scoped_lock lock(mutex_);
  end_streams(is_orphan);
}

void Registry::retire(GpuStream& stream) {
  const std::scoped_lock lock(mutex_);
  stream.info.page->give_back(stream.info.cell);
  spare_streams_.push_back(&stream);
}

template <class Condition>
std::vector<std::shared_ptr<GpuContext>> Registry::contexts_where(const Condition& is_wanted) noexcept try {
  std::vector<std::shared_ptr<GpuContext>> found = live_contexts();
  std::erase_if(found, [&](const auto& each) { return !is_wanted(*each); });
  return found;
} catch (const std::exception& error) {
  gate_.close();
  sink_.count_loss(tape::cause_of(error), 1);
  return {};
}

std::vector<std::shared_ptr<GpuContext>> Registry::contexts_with(CUcontext handle) noexcept {
  return contexts_where([&](const GpuContext& each) { return each.handle == handle; });
}

std::vector<std::shared_ptr<GpuContext>> Registry::primary_contexts(CUdevice device) noexcept {
  return contexts_where([&](const GpuContext& each) { return each.device == device && each.may_be_primary; });
}

std::vector<std::pair<GpuStream*, StreamInfo>> Registry::live_streams() {
  std::vector<std::pair<GpuStream*, StreamInfo>> live;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, stream] : streams_) live.emplace_back(stream, stream->info);
  return live;
}

std::vector<std::shared_ptr<GpuContext>> Registry::live_contexts() {
  std::vector<std::shared_ptr<GpuContext>> live;
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, context] : contexts_) live.push_back(context);
  return live;
}

std::vector<std::pair<GpuStream*, StreamInfo>> Registry::take_new() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(new_, {});
}

std::vector<tape::StreamId> Registry::take_ended() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ended_, {});
}

}  // namespace cutape::hooks
