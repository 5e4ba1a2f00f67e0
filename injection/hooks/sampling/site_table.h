#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

namespace cutape::hooks {

/// What the program's threads need to know of the work with one `LogEntry::site`, to choose whether to time it.
struct Site {
  static constexpr std::uint16_t kMaxCounted = 4096;

  /// Returns how many launches it has had with this one, up to `kMaxCounted`.
  std::uint16_t count_launch() {
    const std::uint16_t before = launches.load(std::memory_order_relaxed);
    if (before == kMaxCounted) return before;
    const auto after = static_cast<std::uint16_t>(before + 1);
    launches.store(after, std::memory_order_relaxed);
    return after;
  }

  std::atomic<std::uint64_t> key = 0;
  std::atomic<std::uint32_t> weight = 0;  ///< About how long it may run, in nanoseconds. The log's reader sets it.
  std::atomic<std::uint16_t> launches = 0;
  std::atomic<bool> leads_dependent = false;  ///< A dependent launch has followed it.
  std::atomic<std::uint8_t> call_time = 0;    ///< Of its latest sample, with both events, in microseconds.
};

/// A cache of fixed size, with no lock. A site that is pushed out counts as new when it comes again.
class SiteTable {
 public:
  /// Null if it is not there.
  Site* find(std::uint64_t key) {
    for (Site& site : lines_[key % kLines].sites) {
      if (site.key.load(std::memory_order_relaxed) == key) return &site;
    }
    return nullptr;
  }

  /// `random` chooses which to push out.
  Site& find_or_add(std::uint64_t key, std::uint64_t random) {
    if (Site* known = find(key)) [[likely]] {
      return *known;
    }
    auto& sites = lines_[key % kLines].sites;
    Site* place = &sites[random % sites.size()];
    for (Site& site : sites) place = site.key == 0 ? &site : place;
    place->launches = 0;
    place->weight = 0;
    place->leads_dependent = false;
    place->call_time = 0;
    place->key = key;
    return *place;
  }

 private:
  static constexpr std::size_t kLines = 16 << 10;

  struct alignas(64) Line {
    std::array<Site, 4> sites;
  };

  std::vector<Line> lines_{kLines};
};

}  // namespace cutape::hooks
