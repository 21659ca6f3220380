// Plain text for people, which each report escapes and wraps in its own way.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "host/units.h"

namespace edgewise {

using Strings = std::vector<std::string>;

inline void append(Strings& sentences, const Strings& more) {
  sentences.insert(sentences.end(), more.begin(), more.end());
}

// "a, b or c"
inline std::string in_a_sentence(std::span<const std::string> items, std::string_view last_word) {
  if (items.size() < 2) return join(items);
  return fmt::format("{} {} {}", join(items.first(items.size() - 1)), last_word, items.back());
}

// "a, b and c", or "a, b, c, d and 5 more"
inline std::string few_of(std::span<const std::string> items) {
  constexpr size_t kMaxNamed = 4;
  if (items.size() <= kMaxNamed + 1) return in_a_sentence(items, "and");
  return fmt::format("{} and {} more", join(items.first(kMaxNamed)), items.size() - kMaxNamed);
}

}  // namespace edgewise
