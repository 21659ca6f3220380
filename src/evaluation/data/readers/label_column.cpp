// Labels that are matched to samples by position. One line too many or too few would shift the rest, so the
// count must be exact.
#include <algorithm>

#include "evaluation/data/readers/label_list.h"
#include "evaluation/data/readers/sample_files.h"
#include "host/text_file.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

struct ColumnRow {
  int64_t line;
  std::vector<std::string> fields;
  std::string key;  // the first of a table's other columns
};

// Spaces separate only what cannot be one name.
std::vector<std::string> fields_of(std::string_view line) {
  std::vector<std::string> fields;
  for (const char separator : ListColumns::kSeparators) {
    fields = split_fields(line, separator);
    const bool is_split = fields.size() > 1;
    std::erase(fields, "");
    if (is_split) return fields;
  }
  std::vector<std::string> words = split_fields(line, ' ');
  std::erase(words, "");
  return !words.empty() && (parse_class_index(words[0]) || is_sample_name(words[0])) ? words : fields;
}

// A header row says which column holds the labels, and any rows above the header are titles.
std::vector<ColumnRow> rows_of(std::string_view text) {
  std::vector<ColumnRow> rows;
  std::optional<ListColumns> columns;
  int64_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    if (is_blank_row(line) || trim_blanks(line).starts_with('#')) continue;
    if (const auto header = ListColumns::of_header(line)) {
      if (!columns) rows.clear();
      columns = header;
    } else if (columns) {
      const std::vector<std::string> fields = split_fields(line, columns->separator);
      rows.push_back({number,
                      {columns->label < fields.size() ? fields[columns->label] : ""},
                      fields.size() > 1 ? fields[columns->label == 0] : ""});
    } else {
      ColumnRow& row = rows.emplace_back(ColumnRow{number, fields_of(trim_blanks(line))});
      if (row.fields.size() == 2) row.key = row.fields[0];
    }
  }
  return rows;
}

// Whether the first of two columns only tells the samples apart.
bool is_keyed(std::span<const ColumnRow> rows) {
  const int64_t start = parse_class_index(rows[0].fields[0]).value_or(0);
  return std::ranges::all_of(rows, [&](const ColumnRow& row) {
    return row.fields.size() == 2 && (is_sample_name(row.fields[0]) ||
                                      parse_class_index(row.fields[0]) == start + (&row - rows.data()));
  });
}

// Refuses rows whose keys (sample numbers or file names) are unsorted, since the samples may be in either
// order.
Result<void> check_order(std::span<const ColumnRow> rows) {
  std::vector<int32_t> numbers;
  for (const ColumnRow& row : rows) numbers.push_back(parse_class_index(row.key).value_or(-1));
  const bool is_sorted = std::ranges::is_sorted(rows, {}, &ColumnRow::key) ||
                         std::ranges::is_sorted(rows, is_before_in_natural_order, &ColumnRow::key);
  std::ranges::sort(numbers);
  const bool numbers_all = (numbers[0] == 0 || numbers[0] == 1) &&
                           numbers.back() - numbers[0] + 1 == std::ssize(numbers) &&
                           std::ranges::adjacent_find(numbers) == numbers.end();
  if (is_sorted || !(numbers_all || is_sample_name(rows[0].key))) return {};
  return invalid(
             "its rows are not in the order of their keys ('{}', '{}', ...), so it is not known which order "
             "the samples have",
             rows[0].key, rows[1].key)
      .hint("put the rows in the samples' order, and keep only the column of labels");
}

}  // namespace

Result<LabelTexts> parse_label_column(std::string_view contents, int64_t count) {
  if (auto error = diagnose_wrong_file(contents)) return *error;
  std::vector<ColumnRow> rows = rows_of(EW_TRY(decode_text(contents)));
  std::erase_if(rows, [](const ColumnRow& row) { return row.fields.empty(); });
  if (rows.size() == 1 && std::ssize(rows[0].fields) == count) {
    const ColumnRow all = std::exchange(rows, {})[0];
    for (const std::string& field : all.fields) rows.push_back({all.line, {field}});
  }
  const auto has_index = [](const ColumnRow& row) {
    return parse_class_index(row.fields.back()).has_value();
  };
  const auto is_data = [&](const ColumnRow& row) {
    return has_index(row) && row.fields.size() == rows.back().fields.size();
  };
  if (const auto first = std::ranges::find_if(rows, is_data); rows.end() - first == count)
    rows.erase(rows.begin(), first);
  if (std::ssize(rows) != count) {
    return invalid("holds {} labels for {} samples", rows.size(), count)
        .hint("write one line for each, in their order, and head the column `label` if it has a title");
  }
  EW_TRY(check_order(rows));
  const bool has_keys = is_keyed(rows);
  const bool are_indices = 2 * std::ranges::count_if(rows, has_index) >= count;
  LabelTexts labels;
  for (const ColumnRow& row : rows) {
    if (row.fields.size() > 1 && !has_keys)
      return invalid("line {}: it is not clear which column holds the label", row.line)
          .hint("head that column `label`");
    if (!is_label(row.fields.back()) || has_index(row) != are_indices)
      return invalid("line {}: '{}' is not a class {}, as the others are", row.line, row.fields.back(),
                     are_indices ? "index" : "name");
    labels.add(row.fields.back());
  }
  return labels;
}

}  // namespace edgewise
