#include "injection/pytorch/garbage_collections.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "base/dynamic_library.h"

namespace cutape::pytorch {
namespace {

struct Object;

/// `PyMethodDef`.
struct Method {
  const char* name;
  Object* (*function)(Object* self, Object* arguments) noexcept;
  int flags;
  const char* help;
};

struct Interpreter {
  bool is_running() const {
    return first_missing(is_initialized, add_pending_call, import_module, get_attribute, new_function, append,
                         parse_arguments, get_item, as_long, build_value, release, clear_error) == nullptr &&
           is_initialized() != 0;
  }

  DynamicLibrary library = DynamicLibrary::global_scope();

  LibraryFunction<int()> is_initialized{library, "Py_IsInitialized"};
  LibraryFunction<int(int (*)(void*), void*)> add_pending_call{library, "Py_AddPendingCall"};
  LibraryFunction<Object*(const char*)> import_module{library, "PyImport_ImportModule"};
  LibraryFunction<Object*(Object*, const char*)> get_attribute{library, "PyObject_GetAttrString"};
  LibraryFunction<Object*(const Method*, Object*, Object*)> new_function{library, "PyCFunction_NewEx"};
  LibraryFunction<int(Object*, Object*)> append{library, "PyList_Append"};
  LibraryFunction<int(Object*, const char*, ...)> parse_arguments{library, "PyArg_ParseTuple"};
  LibraryFunction<Object*(Object*, const char*)> get_item{library, "PyDict_GetItemString"};
  LibraryFunction<long(Object*)> as_long{library, "PyLong_AsLong"};
  LibraryFunction<Object*(const char*, ...)> build_value{library, "Py_BuildValue"};
  LibraryFunction<void(Object*)> release{library, "Py_DecRef"};
  LibraryFunction<void()> clear_error{library, "PyErr_Clear"};
};

// These are set once, before Python is given the callback.
constinit std::optional<Interpreter> interpreter;
recorder::RangeWriter* collection_ranges = nullptr;
recorder::Host* collection_host = nullptr;
void (*after_older_collection)(recorder::Host&) = nullptr;

void note_collection(bool starts, long generation) {
  static constexpr std::array<const char*, 3> kNames = {
      "garbage collection (generation 0)", "garbage collection (generation 1)", "garbage collection (generation 2)"};
  static const tape::DomainId domain = collection_ranges->create_domain("Python");
  // The callback may have been added during a collection.
  static thread_local bool collecting = false;
  if (starts) collection_ranges->push(domain, kNames.at(static_cast<std::size_t>(std::clamp(generation, 0L, 2L))), 0);
  if (std::exchange(collecting, starts) && !starts) collection_ranges->pop(domain);
  if (!starts && generation > 0) after_older_collection(*collection_host);
}

Object* on_collection(Object* /*self*/, Object* arguments) noexcept {
  const char* phase = nullptr;
  Object* details = nullptr;
  if (interpreter->parse_arguments(arguments, "sO", &phase, &details) == 0) return nullptr;
  Object* generation = interpreter->get_item(details, "generation");
  const long number = generation != nullptr ? interpreter->as_long(generation) : 0;
  collection_ranges->guarded([&] { note_collection(std::string_view(phase) == "start", number); });
  return interpreter->build_value("");
}

int join_callbacks(void* /*unused*/) {
  constexpr int kTakesTuple = 1;
  static constexpr Method kCallback{"cutape", on_collection, kTakesTuple, nullptr};
  Object* module = interpreter->import_module("gc");
  Object* callbacks = module != nullptr ? interpreter->get_attribute(module, "callbacks") : nullptr;
  Object* ours = callbacks != nullptr ? interpreter->new_function(&kCallback, nullptr, nullptr) : nullptr;
  if (ours == nullptr || interpreter->append(callbacks, ours) != 0) interpreter->clear_error();
  for (Object* held : {ours, callbacks, module}) interpreter->release(held);
  return 0;
}

}  // namespace

void watch_garbage_collections(recorder::Host& host, void (*after_older)(recorder::Host&)) {
  if (!interpreter.emplace().is_running()) return;
  collection_host = &host;
  collection_ranges = &host.services().ranges->writer();
  after_older_collection = after_older;
  interpreter->add_pending_call(join_callbacks, nullptr);
}

}  // namespace cutape::pytorch
