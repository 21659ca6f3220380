#include "host/yaml_file.h"

#include <algorithm>
#include <set>

#include "host/text_file.h"

namespace edgewise {

Result<YAML::Node> parse_yaml(std::string_view contents, size_t max_bytes) {
  if (contents.size() > max_bytes) return invalid("it is over the limit of {} KiB", max_bytes >> 10);
  std::string yaml = EW_TRY(decode_yaml(contents));
  if (is_json(yaml)) std::replace(yaml.begin(), yaml.end(), '\t', ' ');  // which JSON may be indented with
  try {
    const YAML::Node root = YAML::Load(yaml);
    if (!root.IsNull() && yaml.find("\n---", root.Mark().pos) != std::string::npos)
      return invalid("it holds a second document");
    return root;
  } catch (const YAML::Exception& error) {
    return invalid("line {}, column {}: {}", error.mark.line + 1, error.mark.column + 1, error.msg)
        .hint("indent with spaces, and quote odd text");
  }
}

Error on_line_of(const YAML::Node& node, const Error& error) {
  return error.within("line {}", std::max(node.Mark().line, 0) + 1);
}

Result<void> check_mapping(const YAML::Node& mapping, const YAML::Node& place, std::string_view expected) {
  if (!mapping.IsMap()) return on_line_of(place, invalid("expected {}", expected));
  std::set<std::string> keys;
  for (const auto& entry : mapping) {
    if (!keys.insert(entry.first.Scalar()).second)
      return on_line_of(entry.first, invalid("'{}' is given twice", entry.first.Scalar()));
  }
  return {};
}

YAML::Node member_of(const YAML::Node& mapping, std::string_view key) {
  if (!mapping.IsMap()) return {};
  for (const auto& entry : mapping) {
    if (entry.first.Scalar() == key) return entry.second;
  }
  return {};
}

}  // namespace edgewise
