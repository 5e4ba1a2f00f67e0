#include "timeline/kernel_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace cutape::timeline {
namespace {

std::string demangle(const std::string& name) {
  if (name.empty()) return "(unnamed kernel)";
  // Without this check an `extern "C"` kernel called `f` would come out as "float".
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                        std::free);
  return readable ? readable.get() : name;
}

/// Many of a framework's kernels are one template, and differ only in the functor that they apply.
std::string_view functor_in(std::string_view arguments) {
  static constexpr auto kGeneric = std::to_array<std::string_view>(
      {"gpu_kernel", "ReduceOp", "BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "func_wrapper"});
  constexpr std::string_view kSeparators = " ,:<>(){}*&";
  for (std::size_t at = 0; (at = arguments.find_first_not_of(kSeparators, at)) != std::string_view::npos;) {
    const std::string_view word = arguments.substr(at, arguments.find_first_of(kSeparators, at) - at);
    at += word.size();
    const auto has = [&](std::string_view part) { return word.find(part) != std::string_view::npos; };
    if ((has("unctor") || has("Op") || has("ernel") || has("gemm")) && std::ranges::none_of(kGeneric, has)) return word;
  }
  return "...";
}

}  // namespace

const KernelNames::Names& KernelNames::find(std::string_view mangled) {
  Names& recent = recent_[reinterpret_cast<std::uintptr_t>(mangled.data()) % recent_.size()];
  if (!mangled.empty() && recent.mangled == mangled) return recent;
  auto found = readable_.find(mangled);
  if (found == readable_.end()) found = readable_.emplace(mangled, demangle(std::string(mangled))).first;
  return recent = {found->first, found->second};
}

bool kernel_matches(const Pattern& pattern, std::string_view mangled) {
  const std::string readable = demangle(std::string(mangled));
  std::string_view bare = std::string_view(readable).substr(readable.starts_with("void ") ? 5 : 0);
  for (int depth = 0; bare.ends_with(')') || (depth > 0 && !bare.empty());) {
    depth += (bare.back() == ')' ? 1 : 0) - (bare.back() == '(' ? 1 : 0);
    bare.remove_suffix(1);
  }
  const bool is_pasted =
      readable.find(pattern.text()) != std::string::npos || short_kernel_name(readable) == pattern.text();
  return is_pasted || pattern.is_found_in(mangled) || pattern.is_found_in(readable) || pattern.is_found_in(bare);
}

std::string short_kernel_name(std::string_view readable) {
  constexpr std::size_t kLongest = 80;
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  if (readable.starts_with("void ")) readable.remove_prefix(5);
  if (readable.size() <= kLongest) return std::string(readable);
  for (const std::string_view common : {"at::native::", "cutlass::"})
    readable.remove_prefix(readable.starts_with(common) ? common.size() : 0);
  std::string name;
  int depth = 0;
  for (std::size_t at = 0; at < readable.size() && name.size() < 2 * kLongest; ++at) {
    if (readable.substr(at).starts_with(kAnonymous)) {
      at += kAnonymous.size() - 1;
    } else if (readable[at] == '(' && depth == 0) {
      break;
    } else if (readable[at] == '<' || readable[at] == '>') {
      if (depth == 0) name.append("<").append(functor_in(readable.substr(at))).append(">");
      depth += readable[at] == '<' ? 1 : -1;
    } else if (depth == 0) {
      name += readable[at];
    }
  }
  return name;
}

}  // namespace cutape::timeline
