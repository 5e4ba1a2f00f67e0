#include "injection/arguments/launch.h"

#include <cupti.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "injection/arguments/snapshot.h"
#include "tape/packed_text.h"

namespace cutape::injection::arguments {
namespace {

Launch launch_of(const auto& call, const auto& shape, void** extra) {
  return {call.f,
          {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
          {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
          shape.sharedMemBytes,
          shape.hStream,
          call.kernelParams,
          extra};
}

}  // namespace

std::string_view buffer_in(void** extra) {
  const char* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; extra != nullptr && *extra != nullptr; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<const char*>(extra[1]);
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = static_cast<const std::size_t*>(extra[1]);
  }
  return buffer != nullptr && size != nullptr ? std::string_view(buffer, *size) : std::string_view();
}

Launch::Shape Launch::shape_of(std::string_view function) {
  if (function == "cuLaunchKernel") return Shape::kPlain;
  if (function == "cuLaunchKernelEx") return Shape::kConfigured;
  return function == "cuLaunchCooperativeKernel" ? Shape::kCooperative : Shape::kNone;
}

Launch Launch::from(Shape shape, const void* parameters) {
  if (shape == Shape::kCooperative) {
    const auto& call = *static_cast<const cuLaunchCooperativeKernel_params*>(parameters);
    return launch_of(call, call, nullptr);
  }
  if (shape == Shape::kConfigured) {
    const auto& call = *static_cast<const cuLaunchKernelEx_params*>(parameters);
    return launch_of(call, *call.config, call.extra);
  }
  const auto& call = *static_cast<const cuLaunchKernel_params*>(parameters);
  return launch_of(call, call, call.extra);
}

char* Launch::copy_arguments(const KernelSignature& signature, char* to) const {
  const std::string_view buffer = arguments == nullptr ? buffer_in(extra) : std::string_view();
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    const KernelSignature::Parameter& parameter = signature.parameters[index];
    if (arguments != nullptr) {
      to = std::copy_n(static_cast<const char*>(arguments[index]), parameter.size, to);
    } else if (parameter.offset + parameter.size <= buffer.size()) {
      to += buffer.copy(to, parameter.size, parameter.offset);
    }
  }
  return to;
}

void Launch::spell(const KernelSignature& signature, std::string_view bytes, std::string& packed) const {
  using enum tape::Argument::Type;
  const auto add = [&](std::string_view name, tape::Argument::Type type, std::string_view value = {}) {
    tape::append(packed, {name, type, value});
  };
  add("launch", kStructure);
  add("kernel", kText, signature.name);
  for (const auto& [name, extents] : {std::pair("grid", grid), {"block", block}}) {
    add(name, kList);
    for (const unsigned extent : extents) add({}, kInteger, fmt::to_string(extent));
    add({}, kClose);
  }
  add("shared_memory", kInteger, fmt::to_string(shared_memory));
  add("stream", kWord, fmt::format("{}", fmt::ptr(stream)));
  add("arguments", kList);
  for (const KernelSignature::Parameter& parameter : signature.parameters) {
    add({}, kStructure);
    add("offset", kInteger, fmt::to_string(parameter.offset));
    add("size", kInteger, fmt::to_string(parameter.size));
    if (!parameter.type.empty()) add("type", kText, parameter.type);
    const std::string_view own = bytes.substr(0, parameter.size);
    bytes.remove_prefix(own.size());
    if (parameter.form && !own.empty()) spell_scalar("value", *parameter.form, own, packed);
    add("bytes", kText, hexadecimal(own));
    add({}, kClose);
  }
  add({}, kClose);
  add({}, kClose);
}

}  // namespace cutape::injection::arguments
