#include "evaluation/data/readers/classes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "host/text_file.h"
#include "host/wrong_file.h"
#include "host/yaml_file.h"

namespace edgewise {
namespace {

constexpr size_t kMaxClassListBytes = 16 << 20;

std::string name_key(std::string_view name) {
  std::string key = lower_case(trim_blanks(name));
  std::replace(key.begin(), key.end(), '_', ' ');
  return key;
}

// "n01440764 tench"
bool starts_with_wordnet_id(std::string_view entry) {
  return entry.size() > 10 && entry[0] == 'n' && parse_number<uint32_t>(entry.substr(1, 8)) &&
         (entry[9] < '0' || entry[9] == ':' || entry[9] == ';');
}

std::string without_punctuation(std::string_view text) {
  constexpr std::string_view kAround = " \t,;:|'\"";
  text.remove_prefix(std::min(text.find_first_not_of(kAround), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kAround) + 1));
}

// Empty unless the numbers run from 0 or 1 without a gap.
std::vector<std::string> in_order_of_number(const std::map<int32_t, std::string>& numbered) {
  std::vector<std::string> entries;
  for (const auto& [number, entry] : numbered) {
    if (numbered.begin()->first > 1 || number != numbered.begin()->first + std::ssize(entries)) return {};
    entries.push_back(entry);
  }
  return entries;
}

// A number before a name, or after it and a mark. A space will not do there: "class 3" is a name.
std::optional<std::pair<int32_t, std::string>> numbered_name(const std::string& line, bool is_number_first) {
  const size_t gap = is_number_first ? line.find_first_of(" \t,;:|\"") : line.find_last_of("\t,;:|=");
  if (gap == std::string::npos) return std::nullopt;
  const std::string before = without_punctuation(line.substr(0, gap)),
                    after = without_punctuation(line.substr(gap + 1));
  const std::optional<int32_t> number = parse_class_index(is_number_first ? before : after);
  return number ? std::optional(std::pair(*number, is_number_first ? after : before)) : std::nullopt;
}

// Spreadsheets pad a row with empty fields, and Python prints names in single quotes.
std::vector<std::string> class_names_in_row(std::string_view row, char separator) {
  std::vector<std::string> names = split_fields(row, separator);
  std::ranges::transform(names, names.begin(), without_punctuation);
  while (!names.empty() && names.back().empty()) names.pop_back();
  names.erase(names.begin(),
              std::ranges::find_if_not(names, [](const std::string& name) { return name.empty(); }));
  return names;
}

// A line is a name, with or without a number; or one line has all the names. Titles can be told from names
// only where the names are numbered.
Result<std::vector<std::string>> parse_class_lines(std::string_view text) {
  std::vector<std::string> plain;
  std::string_view last_row;
  for (const std::string_view untrimmed : split_lines(text)) {
    const std::string line = without_punctuation(trim_blanks(untrimmed));
    if (is_blank_row(untrimmed) || line.starts_with('#') || (plain.empty() && is_label_heading(line)))
      continue;
    plain.push_back(line);
    last_row = trim_blanks(untrimmed);
  }
  if (const size_t mark = plain.size() == 1 ? plain[0].find_first_of("\t,;|") : std::string::npos;
      mark != std::string::npos)
    return class_names_in_row(last_row, plain[0][mark]);
  for (const bool is_number_first : {true, false}) {
    std::map<int32_t, std::string> numbered;
    size_t titles = 0;
    for (const std::string& line : plain) {
      if (const auto entry = numbered_name(line, is_number_first)) numbered.insert(*entry);
      titles += numbered.empty();
    }
    if (numbered.size() < 2 || titles + numbered.size() != plain.size()) continue;
    if (std::vector<std::string> entries = in_order_of_number(numbered); !entries.empty()) return entries;
    // Numbers that are far from any index are a part of the names, as in "50 km/h".
    if (titles == 0 && numbered.begin()->first <= 1)
      return invalid("its numbers do not run from 0 or 1 without a gap");
  }
  return plain;
}

// Keras lists a WordNet id and a name.
std::string entry_text(const YAML::Node& entry) {
  if (!entry.IsSequence()) return entry.IsNull() ? "null" : entry.Scalar();
  std::string text;
  for (const YAML::Node& part : entry) text += (text.empty() ? "" : " ") + part.Scalar();
  return text;
}

}  // namespace

std::optional<int32_t> parse_class_index(std::string_view text) {
  int32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  // numpy.savetxt writes "7.000000000000000000e+00".
  if (const auto real = parse_number<double>(text);
      real && lower_case(text).find("e+") != std::string_view::npos && *real >= 0 && *real < 1e9)
    return *real == static_cast<int32_t>(*real) ? std::optional(static_cast<int32_t>(*real)) : std::nullopt;
  if (error != std::errc() || value < 0 || !(rest.empty() || rest == ".0" || rest == ".00"))
    return std::nullopt;
  return value;
}

bool is_label(std::string_view text) {
  return parse_class_index(text) ||
         text.find_first_not_of("0123456789+-.,;|eE \t") != std::string_view::npos ||
         (!text.empty() && text.find_first_not_of("eE") == std::string_view::npos);
}

std::optional<int> rank_of_heading(std::string_view text) {
  constexpr std::string_view kHeadings[] = {"label",      "labels", "labelid", "target",   "classid",
                                            "classindex", "class",  "classes", "category", "classname"};
  std::string key = name_key(text);
  std::erase(key, ' ');
  const auto found = std::ranges::find(kHeadings, key);
  return found == std::end(kHeadings) ? std::nullopt : std::optional<int>(found - kHeadings);
}

ClassList::ClassList(std::vector<std::string> entries, Path path)
    : path_(std::move(path)), entries_(std::move(entries)) {
  for (std::string_view entry : entries_) {
    const auto index = static_cast<int32_t>(names_.size());
    by_entry_.emplace(name_key(entry), index);
    if (starts_with_wordnet_id(entry)) {
      by_entry_.emplace(entry.substr(0, 9), index);
      entry.remove_prefix(10);
      by_entry_.emplace(name_key(entry), index);
    }
    std::set<std::string> synonyms;
    for (const std::string_view synonym : split(entry, ',')) synonyms.insert(name_key(synonym));
    for (const std::string& synonym : synonyms) by_synonym_.emplace(synonym, index);
    names_.push_back(without_punctuation(split(entry, ',')[0]));
  }
}

Result<ClassList> ClassList::of(const YAML::Node& node, const Path& path) {
  std::map<int32_t, std::string> numbered;
  if (node.IsSequence()) {
    for (const YAML::Node& entry : node) numbered.emplace(numbered.size(), entry_text(entry));
  } else if (node.IsMap()) {
    for (const auto& entry : node) {
      const auto by_key = parse_class_index(entry.first.Scalar()),
                 by_value = parse_class_index(entry.second.Scalar());
      if (by_key || by_value)
        numbered.emplace(by_key ? *by_key : *by_value, entry_text(by_key ? entry.second : entry.first));
    }
  }
  const std::vector<std::string> entries = in_order_of_number(numbered);
  if (entries.empty() || entries.size() != node.size())
    return invalid("expected a list of class names, or names under indices that run from 0 without a gap");
  return ClassList(entries, path);
}

Result<ClassList> ClassList::parse(std::string_view text, bool is_yaml, const Path& path) {
  if (auto error = diagnose_wrong_file(text)) return *error;
  if (text.size() > kMaxClassListBytes) return invalid("is over 16 MiB, so it is no list of classes");
  const std::string decoded = EW_TRY(decode_text(text));
  if (!is_yaml && !is_json(decoded)) {
    const std::vector<std::string> entries = EW_TRY(parse_class_lines(decoded));
    return entries.empty() ? invalid("names no class") : Result(ClassList(entries, path));
  }
  const YAML::Node root = EW_TRY(parse_yaml(decoded, kMaxClassListBytes));
  for (const char* key : {"id2label", "names", "label_names"}) {
    if (!member_of(root, key).IsNull()) return of(member_of(root, key), path);
  }
  return of(root, path);
}

Result<ClassList> ClassList::read(const Path& path) {
  return parse_file(path, [&](std::string_view text) { return parse(text, is_yaml_name(path), path); });
}

// Ultralytics writes Python's spelling of a dict, which is YAML.
ClassList ClassList::in_metadata(const std::vector<std::pair<std::string, std::string>>& metadata) {
  constexpr std::string_view kKeys[] = {"names",   "id2label",     "class names", "label names",
                                        "classes", "class labels", "labels",      "categories"};
  for (const auto& [key, value] : metadata) {
    // A lone number is the count of the classes.
    if (std::ranges::count(kKeys, name_key(key)) == 0 || parse_class_index(value)) continue;
    const std::string_view text = trim_blanks(value);
    if (Result<ClassList> list = parse(text, text.starts_with('{') || text.starts_with('['), {}); list.ok())
      return list.take();
  }
  return {};
}

Result<ClassList> ClassList::find_in(const Path& folder) {
  for (const char* name :
       {"classes.txt", "synset_words.txt", "synsets.txt", "batches.meta.txt", "fine_label_names.txt"}) {
    if (is_file(folder / name)) return read(folder / name);
  }
  return ClassList();
}

std::vector<int32_t> ClassList::indices_of(std::string_view name) const {
  std::vector<int32_t> indices;
  for (const auto* table : {&by_entry_, &by_synonym_}) {
    for (auto [entry, end] = table->equal_range(name_key(name)); entry != end; ++entry)
      indices.push_back(entry->second);
    if (!indices.empty()) break;
  }
  std::ranges::sort(indices);
  return indices;
}

Result<int32_t> ClassList::index_of(std::string_view name) const {
  const std::vector<int32_t> indices = indices_of(name);
  if (indices.size() == 1) return indices[0];
  if (indices.size() > 1) {
    return invalid("'{}' names both class {} and class {} of {}", name, indices[0], indices[1],
                   path_.string())
        .hint("label by index or by WordNet id");
  }
  return invalid("'{}' is not among the {} classes of {}", name, names_.size(), path_.string())
      .hint("correct it, or name another list with --classes");
}

int32_t LabelTexts::declare(const std::string& text) {
  const auto [entry, is_new] = known_.try_emplace(text, static_cast<int32_t>(texts_.size()));
  if (is_new) texts_.push_back(text);
  return entry->second;
}

Result<GroundTruth> LabelTexts::resolve(const ClassList& classes) const {
  GroundTruth ground_truth{.kind = GroundTruth::Kind::kClasses, .names = classes.names()};
  const auto is_index = [](const std::string& text) { return parse_class_index(text).has_value(); };
  const auto is_listed = [&](const std::string& text) { return classes.index_of(text).ok(); };
  const bool are_indices = std::ranges::all_of(texts_, is_index) && !std::ranges::all_of(texts_, is_listed);
  ground_truth.are_labels_names = !are_indices;
  if (!are_indices && classes.empty()) {
    ground_truth.is_order_assumed = true;
    ground_truth.names = texts_;
    std::ranges::sort(ground_truth.names);
  }
  std::vector<std::optional<int32_t>> indices(texts_.size());
  for (const int32_t which : samples_) {
    const std::string& text = texts_[which];
    if (!indices[which]) {
      indices[which] = are_indices ? *parse_class_index(text)
                       : classes.empty()
                           ? static_cast<int32_t>(std::ranges::lower_bound(ground_truth.names, text) -
                                                  ground_truth.names.begin())
                           : EW_TRY(classes.index_of(text));
    }
    ground_truth.labels.push_back(*indices[which]);
  }
  // A title above a row of names turns that row into the synonyms of one class.
  const auto differs = [&](int32_t which) { return name_key(texts_[which]) != name_key(of(0)); };
  if (!are_indices &&
      std::ranges::adjacent_find(ground_truth.labels, std::not_equal_to()) == ground_truth.labels.end() &&
      std::ranges::any_of(samples_, differs)) {
    return invalid("all its labels are synonyms of one class of {}", classes.path().string())
        .hint("write one class on each line of that file");
  }
  return ground_truth;
}

}  // namespace edgewise
