#include "report/sweep/columns.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"

namespace edgewise {
namespace {

Table widest_that_fits(const DeviceResults& group) {
  using enum Detail;
  for (const Detail detail : {kFull, kNoSpeedupInterval, kNoSecondMetric}) {
    if (Table table = variant_table(group, detail); table.fits()) return table;
  }
  return variant_table(group, kNoSpeedup);
}

std::string closing_text(const SweepResults& sweep) {
  return paragraphs(sweep.transfer_notes) + (sweep.is_complete ? "" : say("The sweep has not finished")) +
         say("Results are in {}, and the page in {}", sweep.file.string(),
             Path(sweep.file).replace_filename("report.html").string());
}

// `next` is the group that follows, or null.
std::string group_text(const SweepResults& sweep, const DeviceResults& group, const DeviceResults* next) {
  const ModelResults& model = group.model;
  std::string text = paragraphs(headings_of(group));
  if (group.rows.data() == model.variants.data()) text += paragraphs(model.method_notes);
  text += "\n" + widest_that_fits(group).text() + "\n";
  if (const Table split = loss_split_table(group); !split.rows.empty()) text += split.text() + "\n";
  text += paragraphs(notes_of(group));
  if (!next || &next->model != &model || model.score_check.has_fix())
    text += paragraphs(model.baseline_notes);
  if (!next) text += closing_text(sweep);
  const Advice advice = advice_on(group);
  return text + paragraph(advice.reason) + paragraphs(advice.warnings) +
         (advice.row ? say("{} {}", advice.headline(), advice.row->artifact.string()) : "");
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
