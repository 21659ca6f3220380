#pragma once

#include <string>
#include <string_view>

namespace edgewise {

// Makes text from a user's file safe for a terminal: control characters and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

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
