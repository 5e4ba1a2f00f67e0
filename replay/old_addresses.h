#pragma once

#include <optional>
#include <vector>

#include "capture/capture.h"

namespace cutape::replay {

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool operator==(const AddressRange&) const = default;
};

/// The regions that cannot move, widened to `alignment` and joined where they then meet.
std::vector<AddressRange> cover(const std::vector<capture::Region>& regions, std::uint64_t alignment);

/// Puts memory of `device` at the addresses that the captured process had, so that pointers stored in memory need no
/// change. It lasts as long as the process. Returns an address that could not be had, and throws a `driver::Failure`.
///
/// They cannot be kept free beforehand: the driver notes what is mapped when it starts, and never gives that out.
std::optional<std::uint64_t> take_old_addresses(const driver::Driver& driver, CUdevice device,
                                                const std::vector<capture::Region>& regions);

}  // namespace cutape::replay
