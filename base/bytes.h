#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace cutape {

/// The bytes of a plain value.
template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The plain value at `offset`, if `bytes` reach that far.
template <class Plain>
std::optional<Plain> value_at(std::string_view bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Plain)) return std::nullopt;
  Plain value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// Two digits a byte.
inline std::string hexadecimal(std::string_view bytes) {
  // With no table to look in, the compiler does many bytes at once.
  const auto digit = [](unsigned char half) { return static_cast<char>(half + (half < 10 ? '0' : 'a' - 10)); };
  std::string digits(2 * bytes.size(), '\0');
  char* to = digits.data();
  for (const char byte : bytes) {
    *to++ = digit(static_cast<unsigned char>(byte) >> 4);
    *to++ = digit(byte & 15);
  }
  return digits;
}

}  // namespace cutape
