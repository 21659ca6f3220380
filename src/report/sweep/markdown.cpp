#include <cctype>

#include "report/sweep/columns.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"

namespace edgewise {
namespace {

// Escapes inline markup, the start of a block, and what GitHub would turn into a link, a mention, an emoji or
// a formula.
std::string markdown_text(std::string_view given) {
  const std::string text = printable(given.substr(std::min(given.find_first_not_of(' '), given.size())));
  const size_t first_word_end = text.find(' '), digits_end = text.find_first_not_of("0123456789");
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i], next = text[i + 1];
    const bool starts_block =
        (i == 0 && (c == '-' || c == '+' || c == '=') && !std::isdigit(static_cast<unsigned char>(next))) ||
        (i == digits_end && i + 1 == std::min(first_word_end, text.size()) && (c == '.' || c == ')'));
    const bool starts_link = (c == ':' && next != ' ' && next != 0) ||
                             (c == '.' && i >= 3 && lower_case(text.substr(i - 3, 3)) == "www");
    if (starts_block || starts_link || std::string_view("\\`*_[]<>|~&#!$@").find(c) != std::string_view::npos)
      safe += '\\';
    safe += c;
  }
  return safe;
}

std::string markdown_list(const Strings& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) text += "- " + markdown_text(sentence) + "\n";
  return text.empty() ? "" : text + "\n";
}

std::string markdown_table(const Table& table) {
  if (table.rows.empty()) return "";
  std::string text = "|", rule = "|";
  for (const Table::Heading& column : table.headings) {
    text += fmt::format(" {} |", markdown_text(column.title));
    rule += column.align == kLeft ? "---|" : "--:|";
  }
  text += "\n" + rule + "\n";
  for (const std::vector<Cell>& row : table.rows) {
    for (const Cell& cell : row) text += fmt::format("| {} ", markdown_text(cell.text));
    text += "|\n";
  }
  return text + "\n";
}

}  // namespace

std::string markdown_report(const SweepResults& sweep) {
  std::string text = sweep.is_complete ? "" : "**The sweep has not finished.**\n\n";
  for (const DeviceResults& group : sweep.by_device()) {
    const ModelResults& model = group.model;
    const Advice advice = advice_on(group);
    text += fmt::format("## {} on {}\n\n", markdown_text(model.name), markdown_text(group.device())) +
            markdown_list(model.baseline_notes);
    if (advice.row)
      text += fmt::format("**{}** {}. ", advice.headline(), markdown_text(advice.row->artifact.string()));
    text += markdown_text(advice.reason) + ".\n\n" + markdown_list(advice.warnings) +
            markdown_table(variant_table(group)) + markdown_table(loss_split_table(group));
    Strings notes = headings_of(group);
    append(notes, model.method_notes);
    append(notes, notes_of(group));
    text += markdown_list(notes);
  }
  return text + markdown_list(sweep.notes) +
         fmt::format("Measured by edgewise {}, from {}.\n", markdown_text(sweep.version),
                     markdown_text(sweep.started));
}

}  // namespace edgewise
