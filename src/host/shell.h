#pragma once

#include <string>
#include <string_view>

namespace edgewise {

// One word for a POSIX shell, whatever the text holds.
inline std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace edgewise
