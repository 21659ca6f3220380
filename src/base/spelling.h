// Suggestions for misspelt names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace edgewise {

// The Levenshtein distance, or nothing if it exceeds `limit`.
std::optional<size_t> edit_distance(std::string_view a, std::string_view b, size_t limit);

// `names` must not be empty.
std::string nearest_name(std::string_view given, std::span<const std::string> names);

}  // namespace edgewise
