#include "replay/old_addresses.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

namespace cutape::replay {
namespace {

void* as_pointer(std::uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

std::vector<OldAddresses::Range> OldAddresses::cover(const std::vector<capture::Region>& regions,
                                                     std::uint64_t alignment) {
  std::vector<Range> ranges;
  for (const capture::Region& region : regions) {
    if (!region.is_movable())
      ranges.push_back({region.address / alignment * alignment,
                        (region.address + region.size + alignment - 1) / alignment * alignment});
  }
  std::ranges::sort(ranges, {}, &Range::start);
  std::vector<Range> joined;
  for (const Range& range : ranges) {
    if (joined.empty() || joined.back().end < range.start) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

OldAddresses::OldAddresses(const std::vector<capture::Region>& regions) : regions_(regions) {
  // The driver needs fixed places of its own below this.
  constexpr std::uint64_t kLowestHeld = std::uint64_t{1} << 40;
  for (const Range& range : cover(regions, kAlignment)) {
    if (range.start < kLowestHeld) continue;
    void* wanted = as_pointer(range.start);
    if (::mmap(wanted, range.end - range.start, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) == wanted)
      held_.push_back(range);
  }
}

void OldAddresses::fill(const driver::Driver& driver, CUdevice device) {
  for (const Range& range : cover(regions_, kAlignment)) {
    if (std::erase(held_, range) > 0) ::munmap(as_pointer(range.start), range.end - range.start);
    CUdeviceptr given = 0;
    driver.reserve(&given, range.end - range.start, 0, range.start, 0).require();
    if (given != range.start) {
      throw driver::Failure({fmt::format("the captured address {:#x} is in use in this process", range.start),
                             "run it again, since each process lays its memory out anew"});
    }
  }
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  kind.location.id = device;
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  std::size_t page = 0;
  driver.granularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM).require();
  for (const auto& [start, end] : cover(regions_, page)) {
    CUmemGenericAllocationHandle memory = 0;
    driver.create(&memory, end - start, &kind, 0).require("replay it on a GPU with more free memory");
    driver.map(start, end - start, 0, memory, 0).require();
    driver.set_access(start, end - start, &access, 1).require();
    driver.fill(start, 0, end - start).require();
  }
}

}  // namespace cutape::replay
