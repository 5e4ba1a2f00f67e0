#include "injection/cupti/callbacks/call_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "driver/driver.h"

namespace cutape::cupti {
namespace {

using tape::Api;
using tape::Purpose;

/// What the function with this name, after "cuda" or "cu", is for. Empty if it is newer than the list.
std::optional<Purpose> listed_purpose(std::string_view stem) {
  static const auto& purposes = *new std::unordered_map<std::string_view, Purpose>{
#include "call_purposes.inc"
  };
  const auto found = purposes.find(stem);
  return found != purposes.end() ? std::optional(found->second) : std::nullopt;
}

std::string_view stem_of(std::string_view name) {
  return name.substr(
      std::min(name.size(), std::size_t{name.starts_with("cuda") || name.starts_with("cu64") ? 4U : 2U}));
}

struct ErrorName {
  std::uint32_t code;
  std::string_view name;
};

constexpr auto kRuntimeErrors = std::to_array<ErrorName>({
#include "error_names.inc"
});

/// CUPTI's ids are dense, and so far below 1,000.
constexpr std::uint32_t kIdLimit = 2048;

}  // namespace

std::string plain_call_name(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return std::string(name.substr(0, name.find('_')));
}

bool is_listed(std::string_view name) { return listed_purpose(stem_of(name)).has_value(); }

Purpose purpose_of(std::string_view name) {
  // A new function is most often an old one with more to its name.
  for (std::string_view stem = stem_of(name); !stem.empty(); stem.remove_suffix(1)) {
    if (const std::optional<Purpose> purpose = listed_purpose(stem)) return *purpose;
  }
  return Purpose::kOther;
}

std::string error_name(Api api, std::uint32_t result) {
  if (result == 0) return {};
  if (api == Api::kDriver) return driver::error_name(result);
  const auto* known = std::ranges::find(kRuntimeErrors, result, &ErrorName::code);
  return known != kRuntimeErrors.end() ? std::string(known->name) : fmt::format("error {}", result);
}

CallTable::CallTable(const Cupti& cupti) {
  for (const Api api : {Api::kRuntime, Api::kDriver}) {
    const CUpti_CallbackDomain domain = api == Api::kRuntime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
    std::vector<Function>& functions = functions_[number(api)];
    for (std::uint32_t id = 1; id < kIdLimit; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      functions.resize(id + 1);
      functions[id].name = plain_call_name(name);
      functions[id].full_name = name;
      functions[id].purpose = purpose_of(functions[id].name);
      functions[id].id = id;
      // CUPTI has names for numbers that are no function's.
      functions[id].is_new = functions[id].name.starts_with("cu") && !is_listed(functions[id].name);
    }
  }
}

}  // namespace cutape::cupti
