#include "report/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace edgewise {
namespace {

constexpr int64_t kColumnGap = 2;

bool fit_terminal(std::span<const int64_t> widths) {
  return std::reduce(widths.begin(), widths.end()) + kColumnGap * (std::ssize(widths) - 1) <=
         kTerminalColumns;
}

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

// fmt knows which characters take two columns, and shows that only through padding.
int64_t display_width(std::string_view text) {
  const size_t field = 2 * text.size();
  const size_t padding = fmt::formatted_size("{:{}}", text, field) - text.size();
  return static_cast<int64_t>(field - padding);
}

std::string wrapped(std::string lines, const std::string& safe, int64_t indent) {
  int64_t column = std::ssize(lines);
  for (size_t start = 0, end = 0; start < safe.size(); start = end + 1) {
    end = std::min(safe.find(' ', start), safe.size());
    const std::string_view word = std::string_view(safe).substr(start, end - start);
    if (start > 0) {
      const bool fits = column + 1 + display_width(word) <= kTerminalColumns;
      lines += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += display_width(word);
  }
  return lines + "\n";
}

}  // namespace

std::string paragraph(std::string_view text) {
  const std::string safe = printable(text);
  return safe.starts_with("  ") ? safe + "\n" : wrapped("", safe, 2);
}

std::string hanging(std::string_view label, std::string_view text) {
  return wrapped(std::string(label), printable(text), std::ssize(label));
}

std::string paragraphs(const Sentences& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) text += paragraph(sentence);
  return text;
}

std::string each_after(std::string_view prefix, const Sentences& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) text += say("{}: {}", prefix, sentence);
  return text;
}

std::string ratio_text(const Estimate& ratio) {
  return std::isfinite(ratio.high)
             ? fmt::format("{:.2f} [{:.2f}, {:.2f}]", ratio.value, ratio.low, ratio.high)
             : fmt::format("{:.2f}", ratio.value);
}

std::string shortened(std::string_view text, int64_t columns) {
  std::string safe = printable(text);
  if (display_width(safe) <= columns) return safe;
  constexpr std::string_view kMark = "..";
  size_t kept = safe.size();
  for (size_t start = kept; start-- > 0;) {
    if (!starts_character(safe[start])) continue;
    if (display_width(std::string_view(safe).substr(start)) + std::ssize(kMark) > columns) break;
    kept = start;
  }
  return safe.replace(0, kept, kMark);
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_[0].push_back(column.title);
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  rows_.push_back(std::move(cells));
}

std::vector<int64_t> Table::full_widths() const {
  std::vector<int64_t> widths(columns_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(display_width(printable(row[i])), widths[i], kTerminalColumns);
    }
  }
  return widths;
}

bool Table::fits() const { return fit_terminal(full_widths()); }

std::string Table::text() const {
  std::vector<int64_t> widths = full_widths();
  while (!fit_terminal(widths)) --*std::max_element(widths.begin(), widths.end());

  std::string text;
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = shortened(row[i], widths[i]);
      const std::string padding(std::max<int64_t>(widths[i] - display_width(cell), 0), ' ');
      text += columns_[i].align == Align::kLeft ? cell + padding : padding + cell;
      text.append(kColumnGap, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

}  // namespace edgewise
