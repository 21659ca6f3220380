// A YAML file whose errors give the line and column.
#pragma once

#include <yaml-cpp/yaml.h>

#include "workflow/config/project.h"

namespace edgewise::project {

inline constexpr size_t kMaxProjectBytes = 256 << 10;

struct Entry {
  std::string key;
  YAML::Node at, value;  // the first is the key's own node
};

class Document {
 public:
  static Result<Document> open(const Path& file);

  const YAML::Node& root() const { return root_; }
  std::string location_of(const YAML::Node& node) const;
  Error locate(const YAML::Node& node, const Error& error) const {
    return error.within("{}", location_of(node));
  }

  // In order, with those that `<<` merges in. A null has none.
  Result<std::vector<Entry>> entries_of(const Entry& mapping) const { return entries_of(mapping, 0); }
  Result<std::string> text_of(const Entry& entry) const;
  // One value, or a list of them.
  Result<std::vector<Entry>> items_of(const Entry& entry) const;
  Result<std::vector<std::string>> texts_of(const Entry& entry) const;
  // The same, with commas between them.
  Result<std::string> joined_text(const Entry& entry) const;
  Result<bool> toggle_of(const Entry& entry) const;
  Result<std::string> checksum_of(const Entry& entry) const;
  // For a key that will name a model's files.
  Result<void> check_model_name(const Entry& entry) const;

  const Path& file() const { return file_; }
  // From this file's folder. An address stays as it is.
  std::string resolve(const std::string& path) const;

 private:
  Result<std::vector<Entry>> entries_of(const Entry& mapping, int depth) const;

  Path file_;
  YAML::Node root_;
};

// In runners.cpp.
Result<CustomBackends> read_runners(const Document& document, const Entry& section);

// In mace.cpp.
bool is_mace_file(const Document& document);
Result<Project> read_mace(const Document& document, const Path& devices_file);

}  // namespace edgewise::project
