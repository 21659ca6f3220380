#include "host/units.h"

namespace edgewise {

std::string format_significant(double value) {
  return fmt::format("{:.{}f}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : value >= 0.9995 ? 2 : 3);
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  while (size >= 999.5) {
    size /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{} {}B", format_significant(size), prefixes[0]);
}

}  // namespace edgewise
