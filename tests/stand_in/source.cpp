// The stand-in CUPTI's counts and samples. $STAND_IN_MEASUREMENTS names a file with a line "FUNCTION PC NAME VALUE" for
// each that one launch of a function gives. $STAND_IN_REFUSE_COUNTERS is an error number to refuse them with.
// With $STAND_IN_WITHHOLD_COUNTS, the call that reads counts never returns.
// Checksums and lines need no GPU, so they come from the real CUPTI.

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/stand_in/engine.h"

namespace {

struct Reading {
  std::uint32_t cubin = 0;
  std::string function;
  std::uint32_t pc = 0;
  std::string name;
  std::uint64_t value = 0;
};

struct Meter {
  std::mutex mutex;

  bool configured = false;
  bool on = false;
  std::atomic<bool> busy = false;
  std::vector<Reading> readings;
  CUpti_PCSamplingData* buffer = nullptr;
  std::set<std::string> names;
};

Meter& meter = *new Meter;

/// Samples may share one copy of a function's name. Counts have a copy each, which the client frees.
char* shared_name(const std::string& name) { return const_cast<char*>(meter.names.insert(name).first->c_str()); }

constexpr std::array kStalls = {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                                "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
                                "smsp__pcsamp_warps_issue_stalled_barrier",
                                "smsp__pcsamp_warps_issue_stalled_selected"};

template <class Parameters>
CUptiResult ask_real(const char* function, Parameters* parameters) {
  static void* real = ::dlopen(REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<CUptiResult (*)(Parameters*)>(::dlsym(real, function))(parameters);
}

CUptiResult refusal() {
  const char* number = std::getenv("STAND_IN_REFUSE_COUNTERS");
  return number != nullptr ? static_cast<CUptiResult>(std::stoi(number)) : CUPTI_SUCCESS;
}

CUptiResult turn(bool& state, bool on) {
  return std::exchange(state, on) != on ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

/// Moves all but `kept` readings, and at most `most`.
void fill(CUpti_PCSamplingData& buffer, std::size_t most, std::size_t kept) {
  const std::scoped_lock lock(meter.mutex);
  buffer.totalNumPcs = buffer.droppedSamples = 0;
  for (; meter.readings.size() > kept && buffer.totalNumPcs < most; meter.readings.pop_back()) {
    const Reading& reading = meter.readings.back();
    const auto reason = static_cast<std::uint32_t>(std::ranges::find(kStalls, reading.name) - kStalls.begin());
    if (reading.name == "dropped") buffer.droppedSamples += reading.value;
    CUpti_PCSamplingPCData& place = buffer.pPcData[buffer.totalNumPcs++];
    place.cubinCrc = reading.cubin;
    place.pcOffset = reading.pc;
    place.functionName = shared_name(reading.function);
    place.stallReasonCount = 1;
    *place.stallReason = {reason, static_cast<std::uint32_t>(reading.value)};
  }
  buffer.remainingNumPcs = meter.readings.size() - std::min(kept, meter.readings.size());
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter,
// readability-inconsistent-declaration-parameter-name)
extern "C" {

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* asked) { return ask_real(__func__, asked); }
CUptiResult cuptiGetSassToSourceCorrelation(CUpti_GetSassToSourceCorrelationParams* asked) {
  return ask_real(__func__, asked);
}
CUptiResult cuptiGetDeviceId(CUcontext, uint32_t* device) {
  *device = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) { return refusal(); }
CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params*) { return CUPTI_SUCCESS; }
CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params*) { return turn(meter.configured, true); }
CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params*) {
  return meter.configured ? turn(meter.on, true) : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params* asked) {
  asked->numOfDroppedRecords = std::exchange(meter.readings, {}).size();
  return turn(meter.on, false);
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* asked) {
  asked->metric.metricId = std::hash<std::string>()(asked->pMetricName);
  return CUPTI_SUCCESS;
}

// A kernel's counts are not there until it has ended.
CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params* asked) {
  asked->numOfPatchedInstructionRecords = meter.busy ? 0 : meter.readings.size();
  asked->numOfInstances = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* asked) {
  while (std::getenv("STAND_IN_WITHHOLD_COUNTS") != nullptr) ::pause();
  CUpti_SassMetrics_Data* record = asked->pMetricsData;
  for (const Reading& reading : std::exchange(meter.readings, {})) {
    record->cubinCrc = reading.cubin;
    record->functionName = ::strdup(reading.function.c_str());
    record->pcOffset = reading.pc;
    *record++->pInstanceValues = {std::hash<std::string>()(reading.name), reading.value};
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams*) { return refusal(); }
CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams*) { return turn(meter.on, true); }
CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams*) { return turn(meter.on, false); }

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* asked) {
  *asked->numStallReasons = kStalls.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* asked) {
  for (std::uint32_t index = 0; index < kStalls.size(); ++index) {
    asked->stallReasonIndex[index] = index;
    std::strncpy(asked->stallReasons[index], kStalls[index], CUPTI_STALL_REASON_STRING_SIZE);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams* asked) {
  for (const auto& [type, status, value] : std::span(asked->pPCSamplingConfigurationInfo, asked->numAttributes)) {
    if (type == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER)
      meter.buffer = static_cast<CUpti_PCSamplingData*>(value.samplingDataBufferData.samplingDataBuffer);
    if (type == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL)
      meter.on = value.enableStartStopControlData.enableStartStopControl == 0;
  }
  return CUPTI_SUCCESS;
}

// Like the real one, it gives them a few at a time, and until the GPU is idle, the latest are still there.
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* asked) {
  fill(*static_cast<CUpti_PCSamplingData*>(asked->pcSamplingData), 2, meter.on && meter.busy ? 1 : 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams*) {
  meter.on = false;
  if (meter.buffer != nullptr) fill(*meter.buffer, meter.buffer->collectNumPcs, 0);
  meter.buffer = nullptr;
  return CUPTI_SUCCESS;
}

void standInMeasure(const char* cubin, std::size_t size, const char* function) {
  const char* path = std::getenv("STAND_IN_MEASUREMENTS");
  if (path == nullptr || !meter.on) return;
  const bool patches_kernels = cutape::stand_in::Engine::get().is_on(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (meter.configured && patches_kernels) return;  // As with the real one.
  meter.busy = true;
  CUpti_GetCubinCrcParams asked{CUpti_GetCubinCrcParamsSize, size, cubin, 0};
  cuptiGetCubinCrc(&asked);
  Reading reading;
  reading.cubin = static_cast<std::uint32_t>(asked.cubinCrc);
  const std::scoped_lock lock(meter.mutex);
  for (std::ifstream script(path); script >> reading.function >> reading.pc >> reading.name >> reading.value;) {
    if (reading.function == function) meter.readings.push_back(reading);
  }
}

void standInFallIdle() { meter.busy = false; }

/// Counts go with their module or their context.
void standInForgetMeasurements() {
  if (meter.configured) meter.readings.clear();
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter,
// readability-inconsistent-declaration-parameter-name)
