// Label files in text. Errors give the line, but not the file's own name.
#pragma once

#include "evaluation/data/readers/classes.h"

namespace edgewise {

struct LabelList {
  std::vector<std::string> files;  // relative to the samples' folder, or absolute
  LabelTexts labels;               // for each of them, or none
};

// Reads lines that each hold a sample's file and its label, or else files alone. There is at least one, and
// at least one of the files is in `folder`.
Result<LabelList> parse_label_list(std::string_view contents, const Path& folder);

// Reads a label for each of `count` samples, in their order.
Result<LabelTexts> parse_label_column(std::string_view contents, int64_t count);

// The table that a header announces.
struct ListColumns {
  static constexpr std::string_view kSeparators = "\t;,|";
  char separator;
  size_t count, label;

  static std::optional<ListColumns> of_header(std::string_view line);
};

}  // namespace edgewise
