// The form in which a thread logs its NVTX calls: a few bytes each, written in a few nanoseconds.
//
// The writer thread usually turns a log's entries into ordinary events. A thread that fills its log sooner hands it
// over whole, as a burst, which goes on the tape as it is. So the cost of a call does not depend on how many threads
// share the one writer.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <protozero/varint.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "tape/events.h"

namespace cutape::tape {

/// A reading of the fastest clock there is. It has no fixed unit.
using Ticks = std::uint64_t;

/// Both clocks, read at one moment.
struct ClockSample {
  Ticks ticks = 0;
  Timestamp time = 0;
};

/// Converts the ticks that lie between two samples.
struct ClockInterval {
  ClockSample from;
  ClockSample to;

  /// Ticks outside the interval give its nearer end: the call that read them was still in progress then.
  Timestamp time_at(Ticks ticks) const;
};

/// The ids of one log's ranges share their upper bits, and count up in these lower ones.
inline constexpr int kRangeOrdinalBits = 40;

/// Where a log's numbering stood when it was last emptied.
struct BurstOrigin {
  ThreadId thread{};
  RangeId next_id{};
  Ticks ticks = 0;
};

struct Burst {
  BurstOrigin origin;
  ClockInterval clock;
  std::uint32_t events = 0;       ///< How many entries follow the known ones.
  std::uint32_t known_bytes = 0;  ///< These entries are on the tape already, and serve only to define names.
  std::string_view bytes;
};

/// The first byte of an entry: one of the kinds, and any of the flags. docs/tape-format.md has the rest.
namespace entry {
inline constexpr unsigned kPush = number(RangeStyle::kPushed);
inline constexpr unsigned kStart = number(RangeStyle::kStarted);
inline constexpr unsigned kMark = number(RangeStyle::kMark);
inline constexpr unsigned kPopLatest = 3;
inline constexpr unsigned kPop = 4;
inline constexpr unsigned kEnd = 5;
inline constexpr unsigned kSample = 6;
inline constexpr unsigned kTimedSample = 7;  ///< Only in memory: a block that has one is not stored as a burst.
inline constexpr unsigned kKindMask = 7;
inline constexpr unsigned kDefinesName = 8;
inline constexpr unsigned kHasDomain = 16;
inline constexpr unsigned kHasAttributes = 32;
inline constexpr std::size_t kNameSlots = 256;
/// No entry is longer than this and its name.
inline constexpr std::size_t kMaxLength = 64;
}  // namespace entry

/// Appends entries to a block of memory. The caller checks `has_room` first.
class BurstWriter {
 public:
  /// Empties the block, and sizes it to hold an entry with a name of `name_size`.
  void restart(const BurstOrigin& origin, std::size_t name_size);

  bool has_room(std::size_t name_size) const { return block_.size() - size_ >= name_size + entry::kMaxLength; }

  /// Where a name goes in the block. Valid until the next entry.
  struct Name {
    std::string_view text;
    std::size_t slot;
    bool is_new;
    std::uint64_t key = 0;
  };

  /// Most names are literals, so the address is as good as a hash of the text, and free.
  Name look_up(std::string_view text) const {
    const std::size_t slot = (reinterpret_cast<std::uintptr_t>(text.data()) + text.size()) * kSlotMixer >> 56;
    return {text, slot, names_[slot] != text};
  }

  /// For a long name that has a hash of its own, which is not 0. Its text is then read only if it is new.
  Name look_up(std::string_view text, std::uint64_t key) const {
    const std::size_t slot = key * kSlotMixer >> 56;
    return {text, slot, keys_[slot] != key, key};
  }

  /// Returns the block's copy of `name`. The annotation's id is what `next_id` was.
  std::string_view annotate(RangeStyle style, Ticks ticks, DomainId domain, std::string_view name,
                            const Attributes* attributes) {
    return annotate(style, ticks, domain, look_up(name), attributes);
  }
  std::string_view annotate(RangeStyle style, Ticks ticks, DomainId domain, const Name& name,
                            const Attributes* attributes) {
    char* out =
        begin_named_entry(number(style) | (attributes != nullptr ? entry::kHasAttributes : 0), ticks, domain, name);
    if (attributes != nullptr) out = put_attributes(out, *attributes);
    ++next_id_;
    end_entry(out);
    return names_[name.slot];
  }

  void sample(Ticks ticks, DomainId domain, std::string_view name, double value) {
    end_entry(
        put(begin_named_entry(entry::kSample, ticks, domain, look_up(name)), std::bit_cast<std::uint64_t>(value)));
  }

  /// For a sample whose order among those of other threads must be exact, which converted ticks cannot promise.
  void sample_at(Timestamp time, DomainId domain, std::string_view name, double value) {
    char* out = begin_named_entry(entry::kTimedSample, ticks_, domain, look_up(name));
    end_entry(put(put(out, std::bit_cast<std::uint64_t>(value)), static_cast<std::uint64_t>(time)));
  }

  /// Ends a range that this log began.
  void pop(Ticks ticks, RangeId id) {
    const std::uint64_t distance = next_id_ - number(id);
    char* out = begin_entry(distance == 1 ? entry::kPopLatest : entry::kPop, ticks);
    end_entry(distance == 1 ? out : put(out, distance));
  }

  /// Ends a range that any log began.
  void end(Ticks ticks, RangeId id) { end_entry(put(begin_entry(entry::kEnd, ticks), number(id))); }

  RangeId next_id() const { return RangeId{next_id_}; }
  std::uint32_t entries() const { return entries_; }
  std::size_t size() const { return size_; }
  const char* data() const { return block_.data(); }

 private:
  static constexpr std::uint64_t kSlotMixer = 0x9E3779B97F4A7C15;
  static_assert(entry::kNameSlots == 1 << (64 - 56));

  static char* put(char* out, std::uint64_t value) {
    if (value >= 0x80) [[unlikely]]
      return out + protozero::add_varint_to_buffer(out, value);
    *out = static_cast<char>(value);
    return out + 1;
  }
  static char* put_attributes(char* out, const Attributes& attributes);
  char* define_name(char* out, const Name& name);

  char* begin_entry(unsigned head, Ticks ticks) {
    // The counters of two cores may differ a little, so a thread that moves can see its clock step back.
    ticks = std::max(ticks, ticks_);
    const Ticks elapsed = ticks - std::exchange(ticks_, ticks);
    char* out = block_.data() + size_;
    *out++ = static_cast<char>(head);
    return put(out, elapsed);
  }

  char* begin_named_entry(unsigned head, Ticks ticks, DomainId domain, const Name& name) {
    char* const start = block_.data() + size_;
    char* out = begin_entry(head | (domain != kDefaultDomain ? entry::kHasDomain : 0), ticks);
    *out++ = static_cast<char>(name.slot);
    if (name.is_new) [[unlikely]] {
      *start |= static_cast<char>(entry::kDefinesName);
      out = define_name(out, name);
    }
    return domain != kDefaultDomain ? put(out, number(domain)) : out;
  }

  void end_entry(const char* out) {
    size_ = static_cast<std::size_t>(out - block_.data());
    ++entries_;
  }

  std::vector<char> block_;
  std::size_t size_ = 0;
  Ticks ticks_ = 0;
  std::uint64_t next_id_ = 0;
  std::uint32_t entries_ = 0;
  std::array<std::string_view, entry::kNameSlots> names_;
  std::array<std::uint64_t, entry::kNameSlots> keys_{};
};

/// Turns a block's entries into events, a part at a time.
class BurstReader {
 public:
  BurstReader() = default;
  explicit BurstReader(const BurstOrigin& origin) : state_(origin) {}

  /// Reads `block` on from where the last call stopped. Times rise strictly, so that sorting keeps the entries' order.
  /// The events' names point into `block`. Throws `protozero::exception` if it is malformed.
  void read(std::string_view block, const ClockInterval& clock, std::vector<Event>& events);

  std::size_t position() const { return position_; }

 private:
  Annotation read_annotation(unsigned head, const char*& at, const char* end);

  BurstOrigin state_;
  std::size_t position_ = 0;
  std::array<std::string_view, entry::kNameSlots> names_;
};

/// Appends the events of `burst` that were not known before it.
void expand(const Burst& burst, std::vector<Event>& events);

}  // namespace cutape::tape
