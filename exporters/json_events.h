// The events of a Chrome trace, as text.
#pragma once

#include <array>
#include <utility>

#include "base/pen.h"
#include "exporters/json_args.h"
#include "exporters/slice_args.h"

namespace cutape::exporters {

inline constexpr std::string_view kArgsOpening = R"(,"args":{)";

/// From ".000" to ".999".
inline constexpr auto kFractions = [] {
  std::array<std::array<char, 4>, 1000> fractions{};
  const auto digit = [](std::size_t each) { return static_cast<char>('0' + each % 10); };
  for (std::size_t each = 0; each < fractions.size(); ++each)
    fractions[each] = {'.', digit(each / 100), digit(each / 10), digit(each)};
  return fractions;
}();

/// Nanoseconds, written as the microseconds that the format wants.
struct Micro {
  std::int64_t nanoseconds;
};

template <class AnyPen>
AnyPen& operator<<(AnyPen& out, Micro value) {
  if (value.nanoseconds < 0) out << '-';
  const auto size = static_cast<std::uint64_t>(std::abs(value.nanoseconds));
  out << size / 1000 << std::string_view(kFractions[size % 1000].data(), sizeof kFractions[0]);
  // Readers multiply by 1,000 and truncate, which can come out 1 ns short. A tenth of a nanosecond more mends that.
  const auto exact = static_cast<double>(std::abs(value.nanoseconds));
  return exact / 1000 * 1000 < exact ? out << '1' : out;
}

template <class AnyPen>
AnyPen& operator<<(AnyPen& out, timeline::TrackId track) {
  return out << R"(,"pid":)" << tape::number(track.group) << R"(,"tid":)" << track.number;
}

/// Writes the events of one slice, group or track.
template <class AnyPen>
class JsonEvents {
 public:
  JsonEvents(Paper& paper, bool& any_written, std::size_t room = 0) : out_(paper, room), any_written_(any_written) {}

  void write(const timeline::Slice& slice) {
    const auto* range = std::get_if<timeline::RangeDetail>(&slice.detail);
    const bool async = range != nullptr && range->kind == timeline::RangeKind::kStarted;
    if (async) {
      write_async_edge(R"("b")", slice, slice.span.start);
    } else if (range != nullptr && range->kind == timeline::RangeKind::kMark) {
      begin(R"("i","s":"t")", slice, slice.span.start) << slice.track;
    } else {
      begin(R"("X")", slice, slice.span.start) << R"(,"dur":)" << Micro{slice.span.duration()} << slice.track;
    }
    JsonArgs args(out_, kArgsOpening);
    SliceArgs(args).write(slice);
    args.close();
    out_ << '}';
    if (async) write_async_edge(R"("e")", slice, slice.span.end) << '}';
    if (slice.arrow) write_arrow(*slice.arrow, slice);
  }

  /// A kernel or a call whose only text is its name, which needs no escaping.
  void write_plain(const timeline::Slice& slice, const auto* detail) {
    event() << R"("X","cat":")" << category_of(detail) << R"(","name":")" << slice.name << R"(","ts":)"
            << Micro{slice.span.start} << R"(,"dur":)" << Micro{slice.span.duration()} << slice.track;
    JsonArgs args(out_, kArgsOpening);
    SliceArgs(args).write(slice, detail);
    args.close();
    out_ << '}';
    if (slice.arrow) write_arrow(*slice.arrow, slice);
  }

  void write(const timeline::Level& level) {
    event() << R"("C","name":)" << Text{level.name} << R"(,"ts":)" << Micro{level.time}
            << timeline::TrackId{level.group, 0};
    JsonArgs args(out_, kArgsOpening);
    const bool whole = std::abs(level.value) < 0x1p53 && level.value == std::floor(level.value);
    whole ? args.integer(level.unit, static_cast<std::int64_t>(level.value)) : args.real(level.unit, level.value);
    args.close();
    out_ << '}';
  }

  /// `owner` is "process" or "thread".
  void write_label(std::string_view owner, timeline::TrackId track, std::string_view name, std::uint32_t order) {
    event() << R"("M","name":")" << owner << R"(_name","ts":0)" << track << R"(,"args":{"name":)" << Text{name} << "}}";
    event() << R"("M","name":")" << owner << R"(_sort_index","ts":0)" << track << R"(,"args":{"sort_index":)" << order
            << "}}";
  }

 private:
  AnyPen& event() {
    if (std::exchange(any_written_, true)) out_ << ",\n";
    return out_ << R"({"ph":)";
  }

  AnyPen& begin(std::string_view phase, const timeline::Slice& slice, tape::Timestamp time) {
    return event() << phase << R"(,"cat":")" << category_of(slice) << R"(","name":)" << Text{slice.name} << R"(,"ts":)"
                   << Micro{time};
  }

  /// A plain "id" would put the slice outside its process.
  AnyPen& write_async_edge(std::string_view phase, const timeline::Slice& slice, tape::Timestamp time) {
    const timeline::TrackId process{slice.track.group, tape::number(slice.track.group)};
    return begin(phase, slice, time) << process << R"(,"id2":{"local":")" << slice.track.number << "\"}";
  }

  void write_arrow(const timeline::Arrow& arrow, const timeline::Slice& slice) {
    if (arrow.first) {
      event() << R"("s","cat":"ac2g","name":"ac2g","id":)" << arrow.id << R"(,"ts":)" << Micro{arrow.time} << arrow.from
              << '}';
    }
    event() << R"("f","bp":"e","cat":"ac2g","name":"ac2g","id":)" << arrow.id << R"(,"ts":)" << Micro{slice.span.start}
            << slice.track << '}';
  }

  AnyPen out_;
  bool& any_written_;
};

}  // namespace cutape::exporters
