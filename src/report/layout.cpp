#include "report/layout.h"

#include <algorithm>
#include <numeric>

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

std::vector<int64_t> full_widths(const Table& table) {
  std::vector<int64_t> widths;
  for (size_t i = 0; i < table.headings.size(); ++i) {
    int64_t width = display_width(printable(table.headings[i].title));
    for (const auto& row : table.rows) width = std::max(width, display_width(printable(row[i].text)));
    widths.push_back(std::min(width, kTerminalColumns));
  }
  return widths;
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

std::string paragraphs(const Strings& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) text += paragraph(sentence);
  return text;
}

std::string each_after(std::string_view prefix, const Strings& sentences) {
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
  size_t first_shown = safe.size();
  for (size_t start = first_shown; start-- > 0;) {
    if (!starts_character(safe[start])) continue;
    if (display_width(std::string_view(safe).substr(start)) + std::ssize(kMark) > columns) break;
    first_shown = start;
  }
  return safe.replace(0, first_shown, kMark);
}

void Table::add(std::vector<Cell> cells) {
  cells.resize(headings.size());
  rows.push_back(std::move(cells));
}

void Table::add_columns(ColumnList columns) {
  std::erase_if(columns, [](const Column& column) { return column.display.title.empty(); });
  std::ranges::stable_sort(columns, {}, [](const Column& column) { return column.display.position; });
  headings.clear();
  rows.emplace_back();
  for (const Column& column : columns) {
    headings.push_back({column.display.title, column.display.align});
    rows.back().emplace_back(column.display.text).number = column.value.number;
  }
}

bool Table::fits() const { return fit_terminal(full_widths(*this)); }

std::string Table::text() const {
  std::vector<int64_t> widths = full_widths(*this);
  while (!fit_terminal(widths)) --*std::max_element(widths.begin(), widths.end());

  std::string text;
  const auto add_line = [&](const auto& cells, auto words) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string cell = shortened(cells[i].*words, widths[i]);
      const std::string padding(std::max<int64_t>(widths[i] - display_width(cell), 0), ' ');
      text += headings[i].align == kLeft ? cell + padding : padding + cell;
      text.append(kColumnGap, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  };
  add_line(headings, &Heading::title);
  for (const std::vector<Cell>& row : rows) add_line(row, &Cell::text);
  return text;
}

}  // namespace edgewise
