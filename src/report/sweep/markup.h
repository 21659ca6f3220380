// HTML and XML. Text is escaped on its way in, so no caller can forget that.
#pragma once

#include <fmt/format.h>

#include "base/text.h"

namespace edgewise {

struct Markup {
  std::string code;

  // The result is safe between tags, and in an attribute's double quotes.
  static Markup of(std::string_view text) {
    Markup safe;
    for (const char c : printable(text)) {
      const bool is_special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
      safe.code += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    }
    return safe;
  }
  static const Markup& of(const Markup& markup) { return markup; }

  Markup& operator+=(const Markup& more) {
    code += more.code;
    return *this;
  }
};

// `format` is code. Numbers and Markup go in as they are, and all else as text.
template <class... Args>
Markup markup(const char* format, const Args&... args) {
  [[maybe_unused]] const auto safe = []<class T>(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return Markup::of(value).code;
    }
  };
  return {fmt::format(fmt::runtime(format), safe(args)...)};
}

}  // namespace edgewise
