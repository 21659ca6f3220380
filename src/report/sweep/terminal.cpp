#include <algorithm>

#include "report/sweep/columns.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"

namespace edgewise {
namespace {

Table table_of(const Grid& grid) {
  Table table(grid.columns);
  for (const std::vector<Grid::Cell>& row : grid.rows) {
    std::vector<std::string> cells(row.size());
    std::ranges::transform(row, cells.begin(), &Grid::Cell::text);
    table.add(std::move(cells));
  }
  return table;
}

std::string grid_text(const Grid& grid) { return grid.rows.empty() ? "" : table_of(grid).text() + "\n"; }

Grid widest_that_fits(const DeviceResults& group) {
  using enum Detail;
  for (const Detail detail : {kFull, kNoSpeedupInterval, kNoSecondMetric}) {
    Grid grid = variant_grid(group, detail);
    if (table_of(grid).fits()) return grid;
  }
  return variant_grid(group, kNoSpeedup);
}

std::string closing_text(const SweepResults& sweep) {
  return paragraphs(sweep.link_remarks) + (sweep.is_complete ? "" : say("The sweep has not finished")) +
         say("Results are in {}, and the page in {}", sweep.file.string(),
             Path(sweep.file).replace_filename("report.html").string());
}

// `next` is the group that follows, or null.
std::string group_text(const SweepResults& sweep, const DeviceResults& group, const DeviceResults* next) {
  const ModelResults& model = group.model;
  std::string text = paragraphs(headings_of(group));
  if (group.rows.data() == model.variants.data()) text += paragraphs(model.remarks);
  text += "\n" + grid_text(widest_that_fits(group)) + grid_text(loss_split_grid(group)) +
          paragraphs(notes_of(group));
  if (!next || &next->model != &model || model.score_check.has_fix()) text += paragraphs(model.findings);
  if (!next) text += closing_text(sweep);
  const Advice advice = advice_on(group);
  return text + paragraph(advice.reason) + paragraphs(advice.warnings) +
         (advice.row ? say("{} {}", advice.verdict(), advice.row->artifact.string()) : "");
}

}  // namespace

std::string terminal_report(const SweepResults& sweep) {
  std::string text = paragraphs(sweep.notes);
  const std::vector<DeviceResults> groups = sweep.by_device();
  for (size_t i = 0; i < groups.size(); ++i)
    text += (text.empty() ? "" : "\n") +
            group_text(sweep, groups[i], i + 1 < groups.size() ? &groups[i + 1] : nullptr);
  return text;
}

}  // namespace edgewise
