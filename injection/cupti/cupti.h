#pragma once

#include <cupti.h>

#include <filesystem>
#include <string>

#include "base/dynamic_library.h"
#include "base/result.h"
#include "injection/cupti/cupti_search.h"

namespace cutape::cupti {

/// CUPTI, loaded at run time: one library file must serve programs that bring different versions of it, or none.
struct Cupti {
  /// Loads the copy at `path`, or if that is empty, the best that can be found.
  static Result<Cupti> load(const std::string& path,
                            const Surroundings& surroundings = Surroundings::of_this_process());
  /// The same, with no call to it and so no `version`. With no driver, any call can crash CUPTI 13.2.
  static Result<Cupti> find(const std::string& path, const Surroundings& surroundings);

  /// The name of a result, such as "CUPTI_ERROR_NOT_INITIALIZED".
  std::string describe(CUptiResult result) const;
  /// Where the loader found it.
  std::filesystem::path file() const;

  DynamicLibrary library = {};
  std::string path = {};
  std::uint32_t version = 0;  ///< 18 to 28 for CUDA 12, and from 130000 for CUDA 13.
  /// cutape was not started by the driver, so contexts may exist that CUPTI did not see being made.
  bool is_late = false;

  LibraryFunction<decltype(cuptiGetVersion)> get_version{library, "cuptiGetVersion"};
  LibraryFunction<decltype(cuptiGetResultString)> get_result_string{library, "cuptiGetResultString"};
  LibraryFunction<decltype(cuptiGetTimestamp)> get_timestamp{library, "cuptiGetTimestamp"};
  LibraryFunction<decltype(cuptiGetCallbackName)> get_callback_name{library, "cuptiGetCallbackName"};
  LibraryFunction<decltype(cuptiGetContextId)> get_context_id{library, "cuptiGetContextId"};
  LibraryFunction<decltype(cuptiGetStreamIdEx)> get_stream_id{library, "cuptiGetStreamIdEx"};
  LibraryFunction<decltype(cuptiSubscribe)> subscribe{library, "cuptiSubscribe"};
  LibraryFunction<decltype(cuptiUnsubscribe)> unsubscribe{library, "cuptiUnsubscribe"};
  LibraryFunction<decltype(cuptiEnableCallback)> enable_callback{library, "cuptiEnableCallback"};
  LibraryFunction<decltype(cuptiSetThreadIdType)> set_thread_id_type{library, "cuptiSetThreadIdType"};
  LibraryFunction<decltype(cuptiActivitySetAttribute)> set_attribute{library, "cuptiActivitySetAttribute"};
  LibraryFunction<decltype(cuptiActivityRegisterCallbacks)> register_callbacks{library,
                                                                               "cuptiActivityRegisterCallbacks"};
  LibraryFunction<decltype(cuptiActivityEnable)> enable{library, "cuptiActivityEnable"};
  LibraryFunction<decltype(cuptiActivityDisable)> disable{library, "cuptiActivityDisable"};
  LibraryFunction<decltype(cuptiActivityFlushAll)> flush_all{library, "cuptiActivityFlushAll"};
  LibraryFunction<decltype(cuptiActivityGetNextRecord)> get_next_record{library, "cuptiActivityGetNextRecord"};
  LibraryFunction<decltype(cuptiActivityGetNumDroppedRecords)> get_dropped_records{library,
                                                                                   "cuptiActivityGetNumDroppedRecords"};

  // These may be null.
  LibraryFunction<decltype(cuptiActivityEnable)> enable_and_dump{library, "cuptiActivityEnableAndDump"};
  LibraryFunction<decltype(cuptiGetGraphNodeId)> get_node_id{library, "cuptiGetGraphNodeId"};
  LibraryFunction<CUptiResult(CUgraphExec, std::uint32_t*)> get_executable_id{library, "cuptiGetGraphExecId"};
  LibraryFunction<decltype(cuptiGetDeviceId)> get_device_id{library, "cuptiGetDeviceId"};
  LibraryFunction<decltype(cuptiActivityConfigureUnifiedMemoryCounter)> configure_unified_memory{
      library, "cuptiActivityConfigureUnifiedMemoryCounter"};
  /// Null in CUDA 12.4 and older, which can only record all of an API's calls or none.
  using EnableCall = CUptiResult(CUpti_CallbackId id, std::uint8_t enable);
  LibraryFunction<EnableCall> enable_runtime_call{library, "cuptiActivityEnableRuntimeApi"};
  LibraryFunction<EnableCall> enable_driver_call{library, "cuptiActivityEnableDriverApi"};
};

}  // namespace cutape::cupti
