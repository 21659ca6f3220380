// Small files of settings, in YAML or in JSON.
#pragma once

#include <yaml-cpp/yaml.h>

#include "base/error.h"

namespace edgewise {

// One document, as editors save it. Errors give the line, but not the file's name.
Result<YAML::Node> parse_yaml(std::string_view contents, size_t most_bytes);

Error on_line_of(const YAML::Node& node, const Error& error);

// That it is a mapping with no key twice: YAML libraries let the last one win, which hides a mistake. `place`
// has the line to blame, and `expected` says what belongs there.
Result<void> check_mapping(const YAML::Node& mapping, const YAML::Node& place, std::string_view expected);

// What a mapping holds under `key`. It is null where there is nothing, or no mapping.
YAML::Node member_of(const YAML::Node& mapping, std::string_view key);

}  // namespace edgewise
