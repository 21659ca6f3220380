// Counts, sizes and measurements as text.
#pragma once

#include <fmt/core.h>

#include <string>

namespace edgewise {

inline std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// "1.25 MB", in powers of 1000.
std::string format_bytes(int64_t bytes);
// Three significant digits, down to thousandths, and never an exponent.
std::string format_significant(double value);

}  // namespace edgewise
