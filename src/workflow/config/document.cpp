#include "workflow/config/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/environment.h"
#include "base/text.h"
#include "compiler/formats/sources/download.h"
#include "host/options.h"
#include "host/url.h"
#include "host/yaml_file.h"

namespace edgewise::project {

Result<Document> Document::open(const Path& file) {
  Document document;
  document.file_ = file;
  document.root_ =
      EW_TRY(parse_yaml(EW_TRY(FileBytes::open(file)).text(), kMaxProjectBytes).within("{}", file.string()));
  return document;
}

std::string Document::location_of(const YAML::Node& node) const {
  const YAML::Mark mark = node.Mark();
  return fmt::format("{}: line {}, column {}", file_.string(), std::max(mark.line, 0) + 1,
                     std::max(mark.column, 0) + 1);
}

Result<std::vector<Entry>> Document::entries_of(const Entry& mapping, int depth) const {
  constexpr int kMaxMergeDepth = 3;
  constexpr size_t kMaxMerged = 4;
  if (mapping.value.IsNull()) return std::vector<Entry>();
  if (!mapping.value.IsMap())
    return locate(mapping.value, invalid("expected keys with values{}",
                                         mapping.key.empty() ? "" : " under '" + mapping.key + "'")
                                     .hint("write each as `key: value`, with a space after the colon"));
  std::vector<Entry> entries, merged;
  std::set<std::string> keys;
  for (const auto& pair : mapping.value) {
    const Entry entry{pair.first.Scalar(), pair.first, pair.second};
    if (!keys.insert(entry.key).second) return locate(entry.at, invalid("'{}' is given twice", entry.key));
    if (entry.key != "<<") {
      entries.push_back(entry);
      continue;
    }
    const std::vector<Entry> sources =
        entry.value.IsSequence() ? EW_TRY(items_of(entry)) : std::vector{entry};
    if (depth == kMaxMergeDepth || sources.size() > kMaxMerged)
      return locate(entry.at, invalid("too many YAML merge keys (<<)"));
    for (const Entry& source : sources) {
      for (const Entry& inner : EW_TRY(entries_of(source, depth + 1))) merged.push_back(inner);
    }
  }
  for (const Entry& entry : merged) {
    if (keys.insert(entry.key).second) entries.push_back(entry);
  }
  return entries;
}

Result<std::string> Document::text_of(const Entry& entry) const {
  if (entry.value.IsScalar() && !entry.value.Scalar().empty() &&
      entry.value.Scalar().find('\0') == std::string::npos)
    return entry.value.Scalar();
  return locate(entry.value.IsNull() ? entry.at : entry.value, invalid("'{}' takes one value", entry.key));
}

Result<std::vector<Entry>> Document::items_of(const Entry& entry) const {
  if (entry.value.IsMap())
    return locate(entry.value, invalid("'{}' takes a value or a list, not keys", entry.key));
  if (entry.value.IsScalar()) return std::vector{entry};
  std::vector<Entry> items;
  for (const YAML::Node& item : entry.value)
    items.push_back({entry.key, item.IsNull() ? entry.at : item, item});
  return items;
}

Result<std::vector<std::string>> Document::texts_of(const Entry& entry) const {
  std::vector<std::string> texts;
  for (const Entry& item : EW_TRY(items_of(entry))) texts.push_back(EW_TRY(text_of(item)));
  return texts;
}

Result<std::string> Document::joined_text(const Entry& entry) const {
  const std::vector<std::string> texts = EW_TRY(texts_of(entry));
  return fmt::to_string(fmt::join(texts, ","));
}

Result<bool> Document::toggle_of(const Entry& entry) const {
  const std::string text = EW_TRY(text_of(entry));
  if (const std::optional<bool> is_on = parse_bool(text)) return *is_on;
  return locate(entry.value, invalid("'{}' takes true or false, not '{}'", entry.key, text));
}

Result<std::string> Document::checksum_of(const Entry& entry) const {
  const std::string digits = lower_case(EW_TRY(text_of(entry)));
  if (digits.size() == 64 && digits.find_first_not_of("0123456789abcdef") == std::string::npos) return digits;
  return locate(
      entry.value,
      invalid("'{}' is not a SHA-256", digits).hint("give the 64 hexadecimal digits that sha256sum prints"));
}

Result<void> Document::check_model_name(const Entry& entry) const {
  constexpr size_t kLongest = 128;
  const std::string& name = entry.key;
  if (!name.empty() && name.size() <= kLongest && !name.starts_with('.') &&
      name.find('/') == std::string::npos && printable(name) == name)
    return {};
  return locate(entry.at, invalid("'{}' cannot be a model's name, which starts the names of its files", name)
                              .hint("write `NAME: PATH`"));
}

std::string Document::resolve(const std::string& path) const {
  if (is_url(path)) return path;
  if (const char* home = environment_value("HOME"); home && path.starts_with("~/"))
    return home + path.substr(1);
  return file_.parent_path() / path;
}

}  // namespace edgewise::project
