#pragma once

#include <cstddef>

namespace cutape {

/// For the next slot of a ring, whose cache lines another core has read since this one last wrote them.
template <class Value>
void prefetch_for_writing(const Value& value) {
  constexpr std::size_t kLine = 64;
  for (std::size_t at = 0; at < sizeof value + kLine - alignof(Value); at += kLine)
    asm volatile("prefetchw (%0)" : : "r"(reinterpret_cast<const char*>(&value) + at));
}

}  // namespace cutape
