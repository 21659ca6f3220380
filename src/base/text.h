#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace edgewise {

// Makes text from a user's file safe for a terminal: control characters and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

// Changes ASCII letters only.
std::string lower_case(std::string_view text);

// Returns at least one part, each trimmed of spaces.
std::vector<std::string_view> split(std::string_view text, char separator);

// Parses a decimal number that fills the whole text.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) return std::nullopt;
  return value;
}

// Parses digits with an optional point. Android's C++ library has no from_chars for doubles.
std::optional<double> parse_decimal(std::string_view text);

// "500MB", "2 GiB", or plain bytes.
Result<int64_t> parse_size(std::string_view text);

// The strings that `name` makes of `items`, separated by commas.
template <class Items, class Name>
std::string join(const Items& items, Name name) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text.append(separator).append(name(item));
    separator = ", ";
  }
  return text;
}

template <class Items>
std::string join(const Items& items) {
  return join(items, [](std::string_view item) { return item; });
}

}  // namespace edgewise
