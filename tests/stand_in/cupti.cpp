// A libcupti for tests on machines with no GPU, chosen with CUTAPE_CUPTI. $STAND_IN_REFUSE makes it answer
// `cuptiSubscribe` with that error number, and with $STAND_IN_HANG, `cuptiActivityEnable` prints "stuck" and never
// returns. The functions called standIn... are for tests/programs/fake_cuda.h.

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <tuple>

#include "tests/stand_in/engine.h"

using cutape::stand_in::Engine;

namespace {

std::atomic<bool> jammed = false;
std::atomic<bool> has_stuck = false;

[[noreturn]] void hang() {
  std::puts("stuck");
  std::ignore = std::fflush(stdout);
  while (true) ::pause();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter,
// readability-inconsistent-declaration-parameter-name)
extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  const char* chosen = std::getenv("STAND_IN_VERSION");  // One that is not a number ends the program.
  *version = chosen != nullptr ? static_cast<uint32_t>(std::stoul(chosen)) : Engine::get().capture().version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = "CUPTI_ERROR_NOT_INITIALIZED";
  return result == CUPTI_ERROR_NOT_INITIALIZED ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  while (jammed) {
    has_stuck = true;
    ::pause();
  }
  *time = Engine::get().now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  const auto& capture = Engine::get().capture();
  const auto& names = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? capture.runtime_calls : capture.driver_calls;
  if (!names.contains(id)) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = names.at(id).c_str();
  return CUPTI_SUCCESS;
}

// A handle is its own id here.
CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  *id = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(context));
  return context != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_CONTEXT;
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t* id) {
  *id = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(stream));
  return stream != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_STREAM;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  if (const char* refusal = std::getenv("STAND_IN_REFUSE")) return static_cast<CUptiResult>(std::stoi(refusal));
  Engine::get().subscribe(callback);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return CUPTI_SUCCESS; }
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) { return CUPTI_SUCCESS; }

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  Engine::get().enable_callback(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  Engine::get().register_buffers(request, complete);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (std::getenv("STAND_IN_HANG") != nullptr) hang();
  Engine::get().enable(kind, true);
  return CUPTI_SUCCESS;
}

/// The capture's devices and contexts are those that exist.
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  Engine::get().enable(kind, true);
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE || kind == CUPTI_ACTIVITY_KIND_CONTEXT) Engine::get().dump(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  Engine::get().enable(kind, false);
  return CUPTI_SUCCESS;
}

#ifndef STAND_IN_WITHOUT_CALL_FILTERS
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
  Engine::get().enable_call(CUPTI_ACTIVITY_KIND_RUNTIME, id, enable != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
  Engine::get().enable_call(CUPTI_ACTIVITY_KIND_DRIVER, id, enable != 0);
  return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  Engine::get().flush(flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + Engine::get().size_of((*record)->kind);
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return Engine::get().size_of((*record)->kind) > 0 ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = Engine::get().take_dropped();
  return CUPTI_SUCCESS;
}

void standInPlay() { Engine::get().play(); }
void standInLaunch(uint32_t stream, int64_t duration) { Engine::get().launch(stream, duration); }
bool standInSynchronize() { return Engine::get().synchronize(); }
/// These two make the driver's callbacks as well, in which stacks are read.
void standInLaunchThroughDriver(uint32_t stream, int64_t duration) { Engine::get().launch(stream, duration, true); }
bool standInSynchronizeThroughDriver() { return Engine::get().synchronize(true); }
/// As `standInSynchronize`, with no record of the call.
bool standInWaitUnseen() { return Engine::get().wait(); }
void standInCallProfilerApi(bool start) { Engine::get().call_profiler_api(start); }
void standInCallBack(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  Engine::get().call_back(domain, id, data);
}
void standInCallDriver(CUpti_CallbackId id) { Engine::get().call_driver(id); }
/// `name` is a function of the driver, with its version.
void standInCallDriverWith(const char* name, const void* parameters, CUresult result) {
  for (const auto& [id, known] : Engine::get().capture().driver_calls) {
    if (known == name) return Engine::get().call_driver(id, parameters, result);
  }
  std::abort();
}
/// Returns once a thread has asked for the time, which from now on is never given.
void standInJam() {
  for (jammed = true; !has_stuck;) ::usleep(1000);
}
/// As a client does that registers its own buffers without subscribing.
void standInTakeOver() {
  Engine::get().register_buffers(
      [](uint8_t** buffer, size_t* size, size_t*) { *buffer = static_cast<uint8_t*>(std::calloc(*size = 1 << 20, 1)); },
      [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { std::free(buffer); });
}
bool standInIsOn(CUpti_ActivityKind kind) { return Engine::get().is_on(kind); }
void standInDrop(size_t records) { Engine::get().drop(records); }
bool standInDestroyContext() { return Engine::get().destroy_context(); }
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter,
// readability-inconsistent-declaration-parameter-name)
