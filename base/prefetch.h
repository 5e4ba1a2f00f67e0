#pragma once

#include <cstddef>

namespace cutape {

/// For what a ring or a log is to hold next, in cache lines that another core has read since this one last wrote them.
inline void prefetch_for_writing([[maybe_unused]] const void* start, [[maybe_unused]] std::size_t size) {
#ifdef __x86_64__
  constexpr std::size_t kLine = 64;
  const auto* last = static_cast<const char*>(start) + size - 1;
  for (std::size_t back = 0; back < size; back += kLine) asm volatile("prefetchw (%0)" : : "r"(last - back));
#endif
}

}  // namespace cutape
