#include "replay/old_addresses.h"

#include <algorithm>

namespace cutape::replay {

std::vector<AddressRange> cover(const std::vector<capture::Region>& regions, std::uint64_t alignment) {
  std::vector<AddressRange> ranges;
  for (const capture::Region& region : regions) {
    if (!region.is_movable())
      ranges.push_back({region.address / alignment * alignment,
                        (region.address + region.size + alignment - 1) / alignment * alignment});
  }
  std::ranges::sort(ranges, {}, &AddressRange::start);
  std::vector<AddressRange> joined;
  for (const AddressRange& range : ranges) {
    if (joined.empty() || joined.back().end < range.start) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

std::optional<std::uint64_t> take_old_addresses(const driver::Driver& driver, CUdevice device,
                                                const std::vector<capture::Region>& regions) {
  // The driver honours a request for an address only if it is aligned to this.
  constexpr std::uint64_t kAlignment = 32 << 20;
  for (const auto& [start, end] : cover(regions, kAlignment)) {
    CUdeviceptr given = 0;
    driver.reserve(&given, end - start, 0, start, 0).require();
    if (given != start) return start;
  }
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  kind.location.id = device;
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  std::size_t page = 0;
  driver.granularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM).require();
  for (const auto& [start, end] : cover(regions, page)) {
    CUmemGenericAllocationHandle memory = 0;
    driver.create(&memory, end - start, &kind, 0).require("replay it on a GPU with more free memory");
    driver.map(start, end - start, 0, memory, 0).require();
    driver.set_access(start, end - start, &access, 1).require();
    driver.fill(start, 0, end - start).require();
  }
  return std::nullopt;
}

}  // namespace cutape::replay
