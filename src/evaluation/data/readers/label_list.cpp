// Lists come from shell loops, scripts and spreadsheets, and names may hold spaces and commas. So no
// separator is assumed: a line is read in the way that leaves a sample's file and then a label. Any other
// layout needs a header, since a number before the file is as often a row number as a class.
#include "evaluation/data/readers/label_list.h"

#include <algorithm>

#include "base/text.h"
#include "evaluation/data/readers/sample_files.h"
#include "host/text_file.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

class LabelListParser {
 public:
  LabelListParser(Path folder, size_t lines) : folder_(std::move(folder)) {
    list_.files.reserve(lines);
    lines_.reserve(lines);
  }

  Result<void> read_line(std::string_view untrimmed, int64_t number) {
    constexpr size_t kMaxLineBytes = 8192;  // twice the longest path
    const std::string_view line = trim_blanks(untrimmed);
    if (line.size() > kMaxLineBytes) return malformed(line);
    if (is_blank_row(line)) return {};
    std::optional<Row> row = parse_by_header(untrimmed);
    if (!row && (!columns_ || columns_->count <= 2 || !is_row_of_table(untrimmed))) row = parse_row(line);
    if (line.starts_with('#') && !(row && exists(row->file))) return {};
    if (row && (!list_.files.empty() || !is_title(*row))) return add(std::move(*row), number);

    // Titles and a header come first. Lists that were joined repeat the header.
    if ((!row && mentions_sample_file(line)) || (!list_.files.empty() && line != header_))
      return malformed(line);
    header_ = line;
    columns_ = ListColumns::of_header(untrimmed);
    return {};
  }

  Result<LabelList> finish() {
    if (list_.files.empty()) return invalid("no line names an image file").hint(kLineRemedy);
    if (std::ranges::none_of(list_.files, [&](const std::string& file) { return exists(file); })) {
      return invalid("none of its images was found; the first would be {}",
                     (folder_ / list_.files[0]).string())
          .hint("give the images' folder as the data, and this list as --labels");
    }
    EW_TRY(check_repeats());
    return std::move(list_);
  }

 private:
  struct Row {
    std::string file, label;  // the label is empty where there is none
  };

  static constexpr std::string_view kLineRemedy =
      "write a file name and a class, as in `cat.jpg 3`, or head the classes' column `label`";

  static Error malformed(std::string_view line) {
    return invalid("cannot read '{}' as one image and one class", line.substr(0, 120)).hint(kLineRemedy);
  }

  bool exists(const std::string& file) const { return is_file(folder_ / file); }

  // "Labels of the .jpg files" reads as a file and a class's name.
  bool is_title(const Row& row) const {
    return row.file.find(' ') != std::string::npos && !row.label.empty() && !parse_class_index(row.label) &&
           !exists(row.file);
  }

  // A missing file is accepted, so that it is reported later as a skipped sample.
  std::optional<std::string> as_file(std::string name) const {
    if (name.find('\\') != std::string::npos && !exists(name))
      std::replace(name.begin(), name.end(), '\\', '/');
    if (is_sample_name(name) || exists(name)) return name;
    for (const char* extension : {".jpg", ".png", ".JPEG", ".jpeg"}) {  // tables often leave it out
      if (exists(name + extension)) return name + extension;
    }
    return std::nullopt;
  }

  std::optional<Row> as_row(const std::string& name, const std::string& label) const {
    const std::optional<std::string> file =
        is_label(label) && !mentions_sample_file(label) ? as_file(name) : std::nullopt;
    return file ? std::optional(Row{*file, label}) : std::nullopt;
  }

  bool is_row_of_table(std::string_view line) const {
    return split_fields(line, columns_->separator).size() == columns_->count;
  }

  std::optional<Row> parse_by_header(std::string_view line) const {
    if (!columns_ || !is_row_of_table(line)) return std::nullopt;
    std::vector<std::string> fields = split_fields(line, columns_->separator);
    const std::string label = fields[columns_->label];
    fields.erase(fields.begin() + static_cast<int64_t>(columns_->label));
    if (std::ranges::any_of(fields, is_sample_name)) {
      std::erase_if(fields, [](const std::string& field) { return !is_sample_name(field); });
    } else {
      std::erase_if(fields, [&](const std::string& field) { return !as_file(field); });
    }
    return fields.size() == 1 ? as_row(fields[0], label) : std::nullopt;
  }

  std::optional<Row> parse_pair(std::string_view line, char separator) const {
    std::vector<std::string> fields = split_fields(line, separator);
    // In a wider table, an empty label must not let another column's take its place.
    if (!columns_ || columns_->count <= 2) std::erase(fields, "");
    return fields.size() == 2 ? as_row(fields[0], fields[1]) : std::nullopt;
  }

  std::optional<Row> parse_at(std::string_view line, size_t gap) const {
    return gap == std::string_view::npos ? std::nullopt
                                         : parse_pair(std::string(line).replace(gap, 1, "\n"), '\n');
  }

  std::optional<Row> parse_row(std::string_view line) const {
    for (const char separator : ListColumns::kSeparators) {
      if (auto row = parse_pair(line, separator)) return row;
    }
    // A file's name may hold the separator, unquoted. Spaces are common; with other separators, the file must
    // exist.
    for (const char separator : {' ', ',', ';'}) {
      std::optional<Row> row = parse_at(line, line.rfind(separator));
      if (row && (separator == ' ' || exists(row->file))) return row;
    }
    // So may a class's name, unless it starts with a number, which would be another column.
    for (size_t gap = line.find(' '); gap != std::string_view::npos; gap = line.find(' ', gap + 1)) {
      std::optional<Row> row = is_sample_name(line.substr(0, gap)) ? parse_at(line, gap) : std::nullopt;
      if (row && !parse_class_index(split(row->label, ' ')[0])) return row;
    }
    // A file without a label. "3,cat.jpg" has an image's extension too, but is two columns.
    const std::optional<std::string> file = as_file(split_fields(line, '\n')[0]);
    if (!file || (line.find_first_of("\t;,| ") != std::string_view::npos && !exists(*file)))
      return std::nullopt;
    return Row{*file};
  }

  static std::string_view kind_of(const std::string& label) {
    return label.empty() ? "no class" : parse_class_index(label) ? "a class index" : "a class name";
  }

  Result<void> add(Row row, int64_t line) {
    if (list_.files.empty()) first_kind_ = kind_of(row.label);
    if (kind_of(row.label) != first_kind_) {
      return invalid("'{}' has {}, but '{}' on line {} has {}", row.file, kind_of(row.label), list_.files[0],
                     lines_[0], first_kind_)
          .hint(kLineRemedy);
    }
    if (const auto index = parse_class_index(row.label)) row.label = std::to_string(*index);
    if (!row.label.empty()) list_.labels.add(row.label);
    list_.files.push_back(std::move(row.file));
    lines_.push_back(line);
    return {};
  }

  Result<void> check_repeats() const {
    std::vector<uint32_t> order(list_.labels.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = i;
    std::ranges::stable_sort(order, {}, [&](uint32_t i) -> const std::string& { return list_.files[i]; });
    for (size_t i = 1; i < order.size(); ++i) {
      const uint32_t first = order[i - 1], again = order[i];
      if (list_.files[first] != list_.files[again] || list_.labels.of(first) == list_.labels.of(again))
        continue;
      return invalid("line {}: '{}' has class {} here and {} on line {}", lines_[again], list_.files[again],
                     list_.labels.of(again), list_.labels.of(first), lines_[first])
          .hint("keep one of the two");
    }
    return {};
  }

  Path folder_;
  std::string header_;
  std::optional<ListColumns> columns_;
  std::string_view first_kind_;
  LabelList list_;
  std::vector<int64_t> lines_;
};

}  // namespace

std::optional<ListColumns> ListColumns::of_header(std::string_view line) {
  std::optional<ListColumns> widest;
  for (const char separator : kSeparators) {
    const std::vector<std::string> headings = split_fields(line, separator);
    const auto rank = [](const std::string& heading) { return rank_of_heading(heading).value_or(INT32_MAX); };
    const auto best = std::ranges::min_element(headings, {}, rank);
    if (best == headings.end() || !is_label_heading(*best) ||
        std::ranges::count(headings, rank(*best), rank) > 1)
      continue;
    if (!widest || widest->count < headings.size())
      widest = {separator, headings.size(), static_cast<size_t>(best - headings.begin())};
  }
  return widest;
}

Result<LabelList> parse_label_list(std::string_view contents, const Path& folder) {
  if (auto error = diagnose_wrong_file(contents)) return *error;
  const std::string text = EW_TRY(decode_text(contents));
  const std::vector<std::string_view> lines = split_lines(text);
  LabelListParser parser(folder, lines.size());
  int64_t number = 0;
  for (const std::string_view line : lines) {
    ++number;
    EW_TRY(parser.read_line(line, number).within("line {}", number));
  }
  return parser.finish();
}

}  // namespace edgewise
