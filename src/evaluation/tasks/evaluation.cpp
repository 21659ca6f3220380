#include "evaluation/tasks/evaluation.h"

#include "evaluation/tasks/task.h"

namespace edgewise {

void ClassMetrics::fields(RecordVisitor& visit) {
  visit("id", id);
  visit("name", name, kNullIfEmpty);
  visit("support", support);
  visit.keys(values, &Named<double>::value_type::first);
  std::erase_if(values, [](const auto& value) {
    return value.first == "id" || value.first == "name" || value.first == "support";
  });
  for (auto& [key, value] : values) visit(key, value);
}

const Metric* Evaluation::find_metric(std::string_view key) const {
  const auto found = std::ranges::find(metrics, key, &Metric::key);
  return found == metrics.end() ? nullptr : &*found;
}

void Evaluation::score_against(const Evaluation& reference) {
  if (metrics.empty()) metrics = {predictions->agreement_with(*reference.predictions)};
}

void Evaluation::fields(RecordVisitor& visit) {
  visit("samples", samples);
  skipped_fields(visit, skipped);
  visit.object("metrics", [&] {
    visit.keys(metrics, &Metric::key);
    for (Metric& metric : metrics) visit(metric.key, metric.value);
  });
  visit.object("intervals", [&] {
    for (Metric& metric : metrics) visit(metric.key, metric.interval, kOmitIfEmpty);
  });
  for (Metric& metric : metrics)
    visit.cached(static_cast<MetricDefinition&>(metric), metric.hits, metric.left_out);
  visit("warnings", warnings);
  visit("scores_hash", scores_hash, kOmitIfEmpty);
  visit("resumed", resumed);
  visit("class_mapping", mapping);
  visit("confusions", confusions);
  visit("classes", classes);
  bool has_predictions = predictions != nullptr;
  visit.cached(is_near_chance, is_at_chance, notes, task, has_predictions);
  if (has_predictions && !predictions && find_task(task)) predictions = find_task(task)->empty_predictions();
  if (predictions) visit.cached(*predictions);
}

Named<Change> changes_between(const Evaluation& baseline, const Evaluation& variant) {
  Named<Change> changes;
  for (const Metric& metric : variant.metrics) {
    const Metric* before = baseline.find_metric(metric.key);
    if (const std::optional<Estimate> change = before ? metric.change_from(*before) : std::nullopt)
      changes.emplace_back(metric.key,
                           baseline.scores_hash == variant.scores_hash ? Change{} : Change{*change});
  }
  return changes;
}

}  // namespace edgewise
