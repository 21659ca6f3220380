// Lays text out for a terminal. Everything goes through printable() here, so no caller can forget that.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "evaluation/metrics/intervals.h"
#include "workflow/results/sentences.h"

namespace edgewise {

inline constexpr int64_t kTerminalColumns = 100;

// Breaks lines between words, and ends the last one. A word such as a path is never broken, and nor is
// text that starts with two spaces, which is to be pasted.
std::string paragraph(std::string_view text);

// A paragraph after a label, with the later lines indented as far.
std::string hanging(std::string_view label, std::string_view text);

std::string paragraphs(const Sentences& sentences);
// "Note: ..." for each.
std::string each_after(std::string_view prefix, const Sentences& sentences);

template <class... Args>
std::string say(fmt::format_string<Args...> format, Args&&... args) {
  return paragraph(fmt::vformat(format, fmt::make_format_args(args...)));
}

// Printable text of at most `columns`. It keeps the end, where layers' names differ.
std::string shortened(std::string_view text, int64_t columns);

// "1.52 [1.48, 1.55]", or "1.52" where the ratio has no bounds.
std::string ratio_text(const Estimate& ratio);

class Table {
 public:
  enum class Align { kLeft, kRight };
  struct Column {
    std::string title;
    Align align = Align::kRight;
  };

  explicit Table(std::vector<Column> columns);

  // Missing cells are blank.
  void add(std::vector<std::string> cells);
  // The widest columns are shortened until the table fits kTerminalColumns.
  std::string text() const;
  bool fits() const;  // without shortening

 private:
  std::vector<int64_t> full_widths() const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

inline constexpr auto kLeft = Table::Align::kLeft;

}  // namespace edgewise
