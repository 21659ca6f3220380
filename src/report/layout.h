// Lays text out for a terminal. Everything goes through printable() here, so no caller can forget that.
#pragma once

#include "evaluation/metrics/intervals.h"
#include "report/column.h"
#include "workflow/results/string_lists.h"

namespace edgewise {

inline constexpr int64_t kTerminalColumns = 100;

// Breaks lines between words, and ends the last one. A word such as a path is never broken, and nor is
// text that starts with two spaces, which is to be pasted.
std::string paragraph(std::string_view text);

// A paragraph after a label, with the later lines indented as far.
std::string hanging(std::string_view label, std::string_view text);

std::string paragraphs(const Strings& sentences);
// "Note: ..." for each.
std::string each_after(std::string_view prefix, const Strings& sentences);

template <class... Args>
std::string say(fmt::format_string<Args...> format, Args&&... args) {
  return paragraph(fmt::vformat(format, fmt::make_format_args(args...)));
}

// Printable text of at most `columns`. It keeps the end, where layers' names differ.
std::string shortened(std::string_view text, int64_t columns);

// "1.52 [1.48, 1.55]", or "1.52" where the ratio has no bounds.
std::string ratio_text(const Estimate& ratio);

// A table for people. The page, Markdown and JUnit lay out the same type in their own ways.
struct Table {
  struct Heading {
    std::string title;
    Align align = kRight;
  };

  std::vector<Heading> headings;
  std::vector<std::vector<Cell>> rows;

  // Missing cells are blank.
  void add(std::vector<Cell> cells);
  // Takes the headings too.
  void add_columns(ColumnList columns);
  // The widest columns are shortened until the table fits kTerminalColumns.
  std::string text() const;
  bool fits() const;  // without shortening
};

}  // namespace edgewise
