#include <algorithm>

#include "report/sweep/reports.h"
#include "report/sweep/wording.h"

namespace edgewise {
namespace {

Table table_of(const saved::Grid& grid) {
  Table table(grid.columns);
  for (const std::vector<saved::Grid::Cell>& row : grid.rows) {
    std::vector<std::string> cells(row.size());
    std::ranges::transform(row, cells.begin(), &saved::Grid::Cell::text);
    table.add(std::move(cells));
  }
  return table;
}

std::string grid_text(const saved::Grid& grid) {
  return grid.rows.empty() ? "" : table_of(grid).text() + "\n";
}

saved::Grid widest_that_fits(const saved::Model& model, const saved::Group& group) {
  using enum saved::Detail;
  for (const saved::Detail detail : {kFull, kNoSpeedupInterval, kNoSecondMetric}) {
    saved::Grid grid = variant_grid(model, group, detail);
    if (table_of(grid).fits()) return grid;
  }
  return variant_grid(model, group, kNoSpeedup);
}

std::string closing_text(const saved::Sweep& sweep) {
  return paragraphs(sweep.link_remarks) + (sweep.is_complete ? "" : say("The sweep has not finished")) +
         say("Results are in {}, and the page in {}", sweep.file,
             Path(sweep.file).replace_filename("report.html").string());
}

std::string group_text(const saved::Sweep& sweep, const saved::Model& model, const saved::Group& group) {
  std::string text = paragraphs(headings_of(model, group));
  if (&group == model.groups.data()) text += paragraphs(model.remarks);
  text += "\n" + grid_text(widest_that_fits(model, group)) + grid_text(split_grid(group)) +
          paragraphs(remarks_of(group));
  if (&group == &model.groups.back() || model.has_remedy) text += paragraphs(model.findings);
  if (&group == &sweep.models.back().groups.back()) text += closing_text(sweep);
  const saved::Advice advice = advice_on(model, group);
  return text + paragraph(advice.reason) + paragraphs(advice.doubts) +
         (advice.row ? say("{} {}", advice.verdict(), advice.row->artifact) : "");
}

}  // namespace

std::string terminal_report(const saved::Sweep& sweep) {
  std::string text = paragraphs(sweep.notes);
  for (const saved::Model& model : sweep.models) {
    for (const saved::Group& group : model.groups)
      text += (text.empty() ? "" : "\n") + group_text(sweep, model, group);
  }
  return text;
}

}  // namespace edgewise
