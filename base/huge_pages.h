#pragma once

#include <sys/mman.h>

#include <memory>

namespace cutape {

/// Asks for huge pages wherever they fit in this memory, since to fault in small ones takes as long as to fill them.
inline void prefer_huge_pages(void* start, std::size_t size) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, size) != nullptr)
    ::madvise(start, size - size % kHugePage, MADV_HUGEPAGE);
}

}  // namespace cutape
