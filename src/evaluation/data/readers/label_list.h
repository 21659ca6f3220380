// Label files in text. Errors give the line, but not the file's own name.
#pragma once

#include <cstring>

#include "evaluation/data/readers/classes.h"

namespace edgewise {

struct LabelList {
  std::vector<std::string> files;  // relative to the samples' folder, or absolute
  LabelTexts labels;               // for each file, or empty
};

// Reads lines that each hold a sample's file and its label, or else files alone. It fails unless at
// least one of the files is in `folder`.
Result<LabelList> parse_label_list(std::string_view contents, const Path& folder);

// Reads a label for each of `count` samples, in their order.
Result<LabelTexts> parse_label_column(std::string_view contents, int64_t count);

// Compares runs of digits as numbers, so that 2.png comes before 10.png.
inline bool is_before_in_natural_order(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

// A table's layout, as its header row gives it.
struct ListColumns {
  static constexpr std::string_view kSeparators = "\t;,|";
  char separator;
  size_t count, label;  // how many columns there are, and which holds the labels

  static std::optional<ListColumns> of_header(std::string_view line);
};

}  // namespace edgewise
