#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "injection/pytorch/torch_layouts.h"

namespace cutape::pytorch {

/// One thread's names of operators, packed with their inputs. A known one costs a hash of its shapes and a lookup.
class OperatorLabels {
 public:
  struct Label {
    std::string_view text;  ///< Valid until the next call.
    std::uint64_t hash = 0;
  };

  Label of(const TorchLayouts& layouts, std::string_view name, std::span<const BoxedValue> inputs);

 private:
  /// The operators between two uses of a label push it out of the cache, so a lookup touches one line of memory.
  struct Slot {
    std::uint64_t hash = 0;  ///< 0 if it is free.
    std::uint32_t start = 0;
    std::uint32_t size = 0;  ///< 0 if the text is found under a hash of the inputs' values too.
  };

  /// The slot that has `hash`, or else the free one that would.
  Slot& slot_for(std::uint64_t hash);
  Label label_of(const Slot& slot) const { return {{texts_.data() + slot.start, slot.size}, slot.hash}; }
  [[gnu::noinline]] Label add(std::uint64_t hash, std::string_view text);

  std::vector<Slot> slots_ = std::vector<Slot>(256);  ///< A power of two, at most half of them in use.
  std::size_t used_ = 0;
  std::string texts_;
};

}  // namespace cutape::pytorch
