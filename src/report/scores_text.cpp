#include <algorithm>

#include "report/layout.h"
#include "report/text.h"
#include "workflow/results/notes.h"

namespace edgewise {
namespace {

constexpr int64_t kLongestClassName = 30;

std::string class_label(int64_t id, const std::string& name) {
  return name.empty() ? std::to_string(id)
                      : fmt::format("{} {}", id, shortened(split(name, ',')[0], kLongestClassName));
}

std::string metrics_text(const Scores& scores) {
  std::vector<Table::Heading> columns = {{"metric", kLeft}, {"value"}, {"95% interval"}};
  if (scores.against) columns.insert(columns.end(), {{"change [95%]"}, {"", kLeft}});
  Table table{columns};
  const Named<Change> changes = scores.changes();
  for (const Metric& metric : scores.evaluation.metrics) {
    const std::optional<Estimate> estimate = metric.estimate();
    std::vector<Cell> cells = {
        metric.name, metric.format(metric.value),
        estimate ? metric.format(estimate->low) + " to " + metric.format(estimate->high) : ""};
    if (const Change* change = find_named(changes, metric.key))
      cells.insert(cells.end(), {metric.format_change(*change),
                                 change->is_resolved() ? "" : "the sample cannot resolve it"});
    table.add(std::move(cells));
  }
  return table.text();
}

std::string classes_text(const Evaluation& evaluation) {
  std::vector<Table::Heading> columns = {{"class", kLeft}, {"count"}};
  const std::vector<MetricDefinition>& metrics =
      task_with_primary_metric(evaluation.primary().key)->class_metrics;
  for (const MetricDefinition& metric : metrics) columns.push_back({metric.name});
  Table table{columns};
  for (const ClassMetrics& one : evaluation.classes) {
    std::vector<Cell> cells = {class_label(one.id, one.name), one.support};
    for (const MetricDefinition& metric : metrics)
      cells.push_back(metric.format(*find_named(one.values, metric.key)));
    table.add(std::move(cells));
  }
  return table.text();
}

// A pair that occurs once is no pattern.
std::string confusions_text(const Evaluation& evaluation, size_t max_pairs) {
  if (evaluation.confusions.empty() || evaluation.confusions[0].samples < 2) return "";
  Table table{{{"label", kLeft}, {"predicted", kLeft}, {"samples"}}};
  for (const Confusion& pair :
       std::span(evaluation.confusions).first(std::min(max_pairs, evaluation.confusions.size()))) {
    if (pair.samples >= 2)
      table.add({class_label(pair.label, pair.label_name), class_label(pair.predicted, pair.predicted_name),
                 pair.samples});
  }
  return "\n" + table.text();
}

std::string scores_text(const Scores& scores) {
  constexpr size_t kDefaultPairs = 5;
  const Evaluation& evaluation = scores.evaluation;
  std::string text = paragraphs(scoring_notes(scores.protocol, scores.evaluation)) +
                     each_after("Warning", warnings_with_advice(scores.evaluation));
  if (evaluation.metrics.empty()) return text;
  if (scores.against) text += say("Against {} on this machine", scores.against->model.string());
  text += "\n" + metrics_text(scores) +
          confusions_text(evaluation, scores.shows_classes ? SIZE_MAX : kDefaultPairs);
  if (scores.shows_classes && !evaluation.classes.empty()) text += "\n" + classes_text(evaluation);
  const std::string score_check = paragraphs(score_check_notes(scores.score_check, evaluation.primary()));
  return text + (score_check.empty() ? "" : "\n") + score_check;
}

}  // namespace

std::string as_text(const EvalResults& results) {
  const EvaluationProtocol& protocol = results.scores.protocol;
  std::string text = run_text(results.run);
  if (protocol.preprocess) text += say("Preprocessing: {}", protocol.preprocess->describe());
  if (!protocol.task_settings.empty()) text += say("{}", protocol.task_settings);
  if (!results.saved_predictions.empty()) text += say("Wrote {}", results.saved_predictions.string());
  return text + scores_text(results.scores);
}

std::string as_text(const PredictionsFileResults& results) {
  return say("{}", results.predictions_file.string()) + scores_text(results.scores);
}

}  // namespace edgewise
