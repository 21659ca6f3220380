// From labels as people write them, which may be names, to class indices.
#pragma once

#include <optional>
#include <unordered_map>

#include "base/file.h"
#include "evaluation/data/ground_truth.h"

namespace YAML {  // NOLINT(readability-identifier-naming)
class Node;
}

namespace edgewise {

// "7", or "7.0" from a column of floats. "7.000" could be seven thousand.
std::optional<int32_t> parse_class_index(std::string_view text);

// Whether the text could be a class's index or its name. What is nearly a number, such as "-1", is neither.
bool is_label(std::string_view text);

// The priority of a common heading for a column of labels, or nothing for any other text. If a table has two
// such columns, say indices and names, the one of lower rank is read.
std::optional<int> rank_of_heading(std::string_view text);
inline bool is_label_heading(std::string_view text) { return rank_of_heading(text).has_value(); }

// The classes' names, in the order of their indices.
class ClassList {
 public:
  ClassList() = default;
  explicit ClassList(std::vector<std::string> entries, Path path = {});
  // Lines of text, JSON or YAML. Errors name the file.
  static Result<ClassList> read(const Path& path);
  // Reads a folder's classes.txt or the like. The list is empty if there is no such file.
  static Result<ClassList> find_in(const Path& folder);
  // From a list, or from a mapping between indices and names.
  static Result<ClassList> of(const YAML::Node& node, const Path& path);
  // The list in a model's metadata. It is empty where there is none that can be read.
  static ClassList in_metadata(const std::vector<std::pair<std::string, std::string>>& metadata);

  bool empty() const { return names_.empty(); }
  const Path& path() const { return path_; }
  const std::vector<std::string>& names() const { return names_; }
  // The names as written, with their WordNet ids and synonyms.
  const std::vector<std::string>& entries() const { return entries_; }
  // The classes that `name` matches, ascending: by a whole entry, a WordNet id or a synonym. Case is ignored,
  // and
  // underscores match spaces.
  std::vector<int32_t> indices_of(std::string_view name) const;
  // Refuses a name of no class, or of several.
  Result<int32_t> index_of(std::string_view name) const;

 private:
  static Result<ClassList> parse(std::string_view text, bool is_yaml, const Path& path);

  Path path_;
  std::vector<std::string> entries_, names_;
  std::unordered_multimap<std::string, int32_t> by_entry_, by_synonym_;
};

// Gathers the label of each sample in turn.
class LabelTexts {
 public:
  // Makes a class known without giving it a sample.
  int32_t declare(const std::string& text);
  void add(const std::string& text) { samples_.push_back(declare(text)); }
  size_t size() const { return samples_.size(); }
  const std::string& of(size_t sample) const { return texts_[samples_[sample]]; }

  // Numbers are indices. Names are looked up in `classes` or, if that is empty, numbered in sorted order.
  Result<GroundTruth> resolve(const ClassList& classes) const;

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, int32_t> known_;
  std::vector<int32_t> samples_;
};

}  // namespace edgewise
