#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"

namespace edgewise {

std::optional<size_t> edit_distance(std::string_view a, std::string_view b, size_t limit) {
  if (a.size() > b.size() + limit || b.size() > a.size() + limit) return std::nullopt;
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
    if (*std::min_element(row.begin(), row.end()) > limit) return std::nullopt;
  }
  return row.back() <= limit ? std::optional(row.back()) : std::nullopt;
}

std::string nearest_name(std::string_view given, std::span<const std::string> names) {
  constexpr size_t kMaxLength = 256;
  const std::string typed = lower_case(given.substr(0, kMaxLength));
  // "calibration" is nearer to "calib" than its edit distance says.
  const auto distance = [&](const std::string& name) {
    const std::string known = lower_case(name.substr(0, kMaxLength));
    const bool is_part = std::min(known.size(), typed.size()) > 3 &&
                         (known.find(typed) != std::string::npos || typed.starts_with(known));
    const size_t edits = edit_distance(typed, known, kMaxLength).value_or(kMaxLength);
    return std::pair(is_part ? std::min<size_t>(edits, 3) : edits, edits);
  };
  return *std::ranges::min_element(names, {}, distance);
}

}  // namespace edgewise
