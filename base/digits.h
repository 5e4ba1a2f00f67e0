// Whole numbers as text, three digits at a step. Most of a trace is numbers, and fmt takes twice as long over them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace cutape {

/// The functions below need this much room, and may scribble on what of it they do not use. Each returns its end.
inline constexpr std::size_t kRoomForDigits = 24;

/// For each number under 1,000: its three digits, then a spare byte, so that one move copies them.
inline constexpr auto kPaddedDigits = [] {
  std::array<std::array<char, 4>, 1000> table{};
  const auto digit = [](std::size_t each) { return static_cast<char>('0' + each % 10); };
  for (std::size_t each = 0; each < table.size(); ++each)
    table[each] = {digit(each / 100), digit(each / 10), digit(each)};
  return table;
}();

/// The same with no leading zeros. The spare byte says how many digits there are.
inline constexpr auto kBareDigits = [] {
  std::array<std::array<char, 4>, 1000> table{};
  for (std::size_t each = 0; each < table.size(); ++each) {
    const std::size_t size = 1U + (each >= 10 ? 1U : 0U) + (each >= 100 ? 1U : 0U);
    for (std::size_t at = 0; at < size; ++at) table[each][at] = kPaddedDigits[each][3 - size + at];
    table[each].back() = static_cast<char>(size);
  }
  return table;
}();

/// `number` must be under 1,000.
inline char* put_three_digits(char* at, std::uint64_t number) {
  std::memcpy(at, kPaddedDigits[number].data(), sizeof kPaddedDigits[0]);
  return at + 3;
}

char* put_many_digits(char* at, std::uint64_t number);

/// `Steps` of them are written in line.
template <int Steps = 3>
char* put_digits(char* at, std::uint64_t number) {
  if (number < 1000) {
    std::memcpy(at, kBareDigits[number].data(), sizeof kBareDigits[0]);
    return at + kBareDigits[number].back();
  }
  if constexpr (Steps > 1) {
    return put_three_digits(put_digits<Steps - 1>(at, number / 1000), number % 1000);
  } else {
    return put_many_digits(at, number);
  }
}

}  // namespace cutape
