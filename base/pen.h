#pragma once

#include <fmt/compile.h>

#include <concepts>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace cutape {

/// A buffer that a pen writes on.
class Paper {
 public:
  Paper() = default;
  Paper(const Paper&) = delete;
  Paper& operator=(const Paper&) = delete;
  virtual ~Paper() = default;

 protected:
  /// Takes what has been written, up to `end`, and returns room for at least `size` more.
  virtual std::span<char> turn_over(const char* end, std::size_t size) = 0;

  std::span<char> room_;

  template <bool Checks>
  friend class BasicPen;
};

/// Appends many small things. Its position can stay in a register, which makes it several times quicker than appending
/// to a string. Nothing else may write on its paper while it lives.
template <bool Checks>
class BasicPen {
 public:
  /// Makes room for `size` bytes.
  BasicPen(Paper& paper, std::size_t size) : paper_(paper), at_(paper.room_.data()), end_(at_ + paper.room_.size()) {
    make_room(size);
  }
  explicit BasicPen(Paper& paper)
    requires Checks
      : BasicPen(paper, 0) {}
  BasicPen(const BasicPen&) = delete;
  BasicPen& operator=(const BasicPen&) = delete;
  ~BasicPen() { paper_.room_ = {at_, end_}; }

  BasicPen& operator<<(std::string_view text) {
    if constexpr (Checks) make_room(text.size());
    if (!text.empty()) std::memcpy(at_, text.data(), text.size());
    at_ += text.size();
    return *this;
  }

  BasicPen& operator<<(char letter) { return *this << std::string_view(&letter, 1); }

  template <std::integral Integer>
  BasicPen& operator<<(Integer number) {
    constexpr std::size_t kLongest = 20;
    if constexpr (Checks) make_room(kLongest);
    if (number >= 0 && number < 10) {
      *at_++ = static_cast<char>('0' + number);
    } else {
      at_ = fmt::format_to(at_, FMT_COMPILE("{}"), number);
    }
    return *this;
  }

 private:
  void make_room(std::size_t size) {
    if (size <= static_cast<std::size_t>(end_ - at_)) [[likely]]
      return;
    const std::span<char> fresh = paper_.turn_over(at_, size);
    at_ = fresh.data();
    end_ = at_ + fresh.size();
  }

  Paper& paper_;
  char* at_;
  char* end_;
};

using Pen = BasicPen<true>;
/// Looks for room once, when it is made, and must write no more than it asked for.
using MeasuredPen = BasicPen<false>;

/// Paper that keeps all that is written on it.
class Sheet final : public Paper {
 public:
  std::string_view text() const { return {bytes_.data(), room_.data()}; }
  void clear() { room_ = bytes_; }

 private:
  [[gnu::noinline]] std::span<char> turn_over(const char* end, std::size_t size) override {
    const auto used = static_cast<std::size_t>(end - bytes_.data());
    bytes_.resize(2 * (used + size));
    return std::span(bytes_).subspan(used);
  }

  std::vector<char> bytes_;
};

}  // namespace cutape
