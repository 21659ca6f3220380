// Small files of settings, in YAML or in JSON.
#pragma once

#include <yaml-cpp/yaml.h>

#include "base/file.h"

namespace edgewise {

inline bool is_yaml_name(const Path& path) {
  return extension_of(path) == ".yaml" || extension_of(path) == ".yml";
}

// Parses a single document. Errors give the line, but not the file's name.
Result<YAML::Node> parse_yaml(std::string_view contents, size_t max_bytes);

Error on_line_of(const YAML::Node& node, const Error& error);

// Fails unless `mapping` is a mapping without duplicate keys, which yaml-cpp would accept. The error gives
// the line of `place`, and `expected` says what belongs there.
Result<void> check_mapping(const YAML::Node& mapping, const YAML::Node& place, std::string_view expected);

// The value of `key`. It is null if the key is missing, or `mapping` is not a mapping.
YAML::Node member_of(const YAML::Node& mapping, std::string_view key);

}  // namespace edgewise
