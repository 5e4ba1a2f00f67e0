#include "tape/burst.h"

#include <algorithm>
#include <protozero/exception.hpp>

#include "base/prefetch.h"

namespace cutape::tape {
namespace {

constexpr std::size_t kBlockSize = 32 << 10;

std::string_view take_bytes(const char*& at, const char* end, std::uint64_t size) {
  if (size > static_cast<std::uint64_t>(end - at)) throw protozero::end_of_buffer_exception();
  const std::string_view bytes(at, size);
  at += size;
  return bytes;
}

unsigned take_byte(const char*& at, const char* end) { return static_cast<unsigned char>(take_bytes(at, end, 1)[0]); }

Timestamp take_time(const char*& at, const char* end) {
  const std::uint64_t time = protozero::decode_varint(&at, end);
  if (time >= static_cast<std::uint64_t>(kEndOfTime)) throw protozero::invalid_tag_exception();
  return static_cast<Timestamp>(time);
}

}  // namespace

Timestamp ClockInterval::time_at(Ticks ticks) const {
  if (ticks <= from.ticks || to.time <= from.time) return from.time;
  if (ticks >= to.ticks) return to.time;
  const double share = static_cast<double>(ticks - from.ticks) / static_cast<double>(to.ticks - from.ticks);
  return from.time + static_cast<Timestamp>(share * static_cast<double>(to.time - from.time));
}

void BurstWriter::restart(const BurstOrigin& origin, std::size_t name_size) {
  const std::size_t capacity = name_size < kBlockSize / 2 ? kBlockSize : name_size + kBlockSize;
  if (block_.size() != capacity) block_ = std::vector<char>(capacity);
  size_ = 0;
  entries_ = 0;
  ticks_ = origin.ticks;
  next_id_ = number(origin.next_id);
  names_.fill({});
  keys_.fill(0);
}

char* BurstWriter::define_name(char* out, const Name& name) {
  out = put(out, name.text.size());
  names_[name.slot] = {out, name.text.size()};
  keys_[name.slot] = name.key;
  out = std::ranges::copy(name.text, out).out;
  // Another core has read these lines since the block was last filled.
  constexpr std::size_t kAhead = 256;
  if (block_.data() + block_.size() - out > std::ptrdiff_t{kAhead}) prefetch_for_writing(out, kAhead);
  return out;
}

char* BurstWriter::put_attributes(char* out, const Attributes& attributes) {
  *out++ = static_cast<char>(number(attributes.payload_type) << 1 | (attributes.has_color ? 1 : 0));
  out = put(out, attributes.category);
  if (attributes.has_color) out = put(out, attributes.color);
  return attributes.payload_type == PayloadType::kNone ? out : put(out, attributes.payload);
}

Annotation BurstReader::read_annotation(unsigned head, const char*& at, const char* end) {
  const auto next = [&] { return protozero::decode_varint(&at, end); };
  Annotation annotation;
  annotation.id = state_.next_id;
  annotation.thread = state_.thread;
  annotation.style = static_cast<RangeStyle>(head & entry::kKindMask);

  std::string_view& name = names_[take_byte(at, end)];
  if ((head & entry::kDefinesName) != 0) {
    const std::uint64_t size = next();
    name = take_bytes(at, end, size);
  }
  annotation.name = name;
  if ((head & entry::kHasDomain) != 0) annotation.domain = static_cast<DomainId>(next());
  if ((head & entry::kHasAttributes) != 0) {
    Attributes& attributes = annotation.attributes;
    const unsigned present = take_byte(at, end);
    attributes.has_color = (present & 1) != 0;
    attributes.payload_type = static_cast<PayloadType>(present >> 1);
    attributes.category = static_cast<std::uint32_t>(next());
    if (attributes.has_color) attributes.color = static_cast<std::uint32_t>(next());
    if (attributes.payload_type != PayloadType::kNone) attributes.payload = next();
  }
  return annotation;
}

void BurstReader::read(std::string_view block, const ClockInterval& clock, std::vector<Event>& events) {
  const char* at = block.data() + position_;
  const char* end = block.data() + block.size();
  Timestamp time = clock.from.time;
  while (at < end) {
    const unsigned head = take_byte(at, end);
    const unsigned kind = head & entry::kKindMask;
    state_.ticks += protozero::decode_varint(&at, end);
    time = std::max(time + 1, clock.time_at(state_.ticks));
    if (kind <= entry::kMark) {
      Annotation annotation = read_annotation(head, at, end);
      annotation.time = time;
      events.emplace_back(annotation);
      state_.next_id = RangeId{number(state_.next_id) + 1};
    } else if (kind >= entry::kSample) {
      const Annotation label = read_annotation(head, at, end);
      const auto value = std::bit_cast<double>(protozero::decode_varint(&at, end));
      const Timestamp when = kind == entry::kTimedSample ? take_time(at, end) : time;
      events.emplace_back(Sample{when, Gauge::kNvtx, number(label.domain), label.name, value});
    } else {
      const std::uint64_t operand = kind == entry::kPopLatest ? 1 : protozero::decode_varint(&at, end);
      const RangeId id{kind == entry::kEnd ? operand : number(state_.next_id) - operand};
      events.emplace_back(RangeEnd{time, id, state_.thread});
    }
  }
  position_ = block.size();
}

void expand(const Burst& burst, std::vector<Event>& events) {
  BurstReader reader(burst.origin);
  const std::size_t count = events.size();
  reader.read(burst.bytes.substr(0, burst.known_bytes), burst.clock, events);
  events.resize(count);
  reader.read(burst.bytes, burst.clock, events);
}

}  // namespace cutape::tape
