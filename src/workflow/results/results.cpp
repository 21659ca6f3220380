#include "workflow/results/results.h"

#include <map>
#include <set>

#include "workflow/results/notes.h"

namespace edgewise {
namespace {

// A file without `metric_definitions` names only its primary metric, which is a built-in task's.
std::vector<MetricDefinition> built_in_metrics(const std::string& primary_key) {
  const TaskDefinition* task = task_with_primary_metric(primary_key);
  return task ? task->metrics : std::vector{metric_definition(primary_key)};
}

// A row's JSON has only its metrics' keys, in any order.
void define_metrics(std::vector<Metric>& metrics, const ModelResults& model) {
  if (!model.primary()) return metrics.clear();
  for (Metric& metric : metrics) {
    const auto found = std::ranges::find(model.metrics, metric.key, &MetricDefinition::key);
    static_cast<MetricDefinition&>(metric) =
        found == model.metrics.end() ? metric_definition(metric.key) : *found;
  }
  std::stable_partition(metrics.begin(), metrics.end(),
                        [&](const Metric& metric) { return metric.key == model.primary()->key; });
}

void row_fields(RecordVisitor& visit, const ModelResults& model, VariantResult& row) {
  row.fields(visit);
  if (row.evaluation && visit.reads_json()) define_metrics(row.evaluation->metrics, model);
  if (!row.primary()) return;
  // What `compare` needs to pair the primary metric with another sweep's.
  visit.object("pairing", [&] {
    Metric& primary = row.evaluation->metrics[0];
    visit("hits", primary.hits, kOmitIfEmpty);
    if (primary.hits.empty()) visit("left_out", primary.left_out);
  });
}

// JSON has one list of rows for all the models.
void rows_fields(RecordVisitor& visit, std::deque<ModelResults>& models) {
  std::map<std::string, ModelResults*> by_name;
  std::vector<std::pair<std::string, VariantResult*>> rows;
  for (ModelResults& model : models) {
    by_name.emplace(model.name, &model);
    for (VariantResult& row : model.variants) rows.emplace_back(model.name, &row);
  }
  std::set<std::array<std::string, 4>> seen;
  visit.objects("results", rows, [&](std::pair<std::string, VariantResult*>& entry) {
    visit("model_name", entry.first);
    if (!by_name.contains(entry.first)) return visit.reject("does not name one of the models");
    ModelResults& model = *by_name.at(entry.first);
    VariantResult& row = entry.second ? *entry.second : model.variants.emplace_back();
    row_fields(visit, model, row);
    if (!seen.insert({model.name, row.device, row.backend, row.recipe}).second)
      visit.reject("repeats an earlier variant");
  });
}

}  // namespace

Strings VariantResult::all_notes() const {
  Strings all = quantized ? quantized->notes : Strings();
  if (compiled) append(all, compiled->info.notes);
  append(all, notes);
  return all;
}

const Metric* VariantResult::primary() const {
  return evaluation && !evaluation->metrics.empty() ? &evaluation->primary() : nullptr;
}

std::optional<Estimate> VariantResult::score() const {
  return primary() ? primary()->estimate() : std::nullopt;
}

std::optional<Estimate> VariantResult::change() const {
  const Change* found = primary() ? find_named(changes, primary()->key) : nullptr;
  return found ? std::optional<Estimate>(*found) : std::nullopt;
}

std::optional<int64_t> VariantResult::artifact_bytes() const {
  return compiled ? std::optional(compiled->artifact.bytes) : std::nullopt;
}

void VariantResult::status_fields(RecordVisitor& visit) {
  std::optional<RowStatus> stored;
  if (!visit.is_reading()) stored = status();
  visit("status", stored, kRequired);
  failure_fields(visit, failure);
  if (!visit.is_reading()) return;
  is_finished = stored == RowStatus::kOk;
  if (stored == RowStatus::kFailed && !failure) failure = device_failure("no reason was recorded");
}

void Thumbnail::fields(RecordVisitor& visit) {
  visit("index", index);
  visit("width", width);
  visit("height", height);
  visit("jpeg", jpeg);
  const auto is_base64 = [](unsigned char c) { return std::isalnum(c) || c == '+' || c == '/' || c == '='; };
  if (visit.reads_json() && (width < 1 || height < 1 || !std::ranges::all_of(jpeg, is_base64)))
    visit.reject("is not an image");
}

std::string DeviceResults::label_of(const VariantResult& row) const {
  return rows.front().backend == rows.back().backend ? row.recipe : row.recipe + "/" + row.backend;
}

// With --expect, the user has accepted a score at chance.
bool ModelResults::is_baseline_plausible() const {
  return !score_check.is_below_expected && !score_check.has_fix() &&
         (!is_baseline_at_chance || score_check.expected);
}

std::vector<DeviceResults> ModelResults::by_device() const {
  std::vector<DeviceResults> groups;
  for (auto first = variants.begin(), end = first; first != variants.end(); first = end) {
    end = std::find_if(first, variants.end(),
                       [&](const VariantResult& row) { return row.device != first->device; });
    DeviceResults group{*this, {first, end}};
    const auto choice = std::ranges::find(recommended_by_device, first->device, &Recommendation::device);
    for (const VariantResult& row : group.rows) {
      if (choice == recommended_by_device.end() || row.recipe != choice->recipe ||
          row.backend != choice->backend)
        continue;
      group.recommendation = &*choice;
      group.recommended = &row;
    }
    groups.push_back(group);
  }
  return groups;
}

void ModelResults::fields(RecordVisitor& visit) {
  visit("name", name, kRequired);
  visit("model", model);
  visit("sha256", sha256, kNullIfEmpty);
  visit.flatten(protocol, "data");
  if (EvaluationProtocol none; !protocol && visit.writes_json()) visit.flatten(none);
  visit.flatten(score_check);
  visit("data_hash", data_hash, kNullIfEmpty);
  visit("calibration", calibration);
  std::string primary_key = primary() ? primary()->key : "";
  visit("figure", primary_key, kNullIfEmpty);
  visit("metric_definitions", metrics);
  if (metrics.empty() && !primary_key.empty()) metrics = built_in_metrics(primary_key);
  visit("max_drop", max_drop);
  visit("at_chance", is_baseline_at_chance);
  visit("recommended", recommended);
  visit("recommended_by_device", recommended_by_device);
  visit("remarks", method_notes);
  visit("findings", baseline_notes);
}

void SweepResults::record_progress(std::vector<StepSummary> summaries,
                                   std::span<const std::shared_ptr<Device>> devices) {
  steps = std::move(summaries);
  is_complete = std::ranges::none_of(steps, &StepSummary::is_pending);
  links = LinkStats::of(devices);
  transfer_notes = link_notes(links);
}

std::vector<DeviceResults> SweepResults::by_device() const {
  std::vector<DeviceResults> groups;
  for (const ModelResults& model : models) std::ranges::copy(model.by_device(), std::back_inserter(groups));
  return groups;
}

void SweepResults::fields(RecordVisitor& visit) {
  visit("version", version);
  visit("project", project, kNullIfEmpty);
  visit("file", file);
  visit("started", started);
  visit("complete", is_complete);
  visit("filtered", is_filtered);
  visit("left_out", filtered_out);
  visit("notes", notes);
  if (visit.writes_json() && models.size() == 1) visit.flatten(models[0]);
  visit("links", links);
  visit("link_remarks", transfer_notes);
  visit.objects("models", models, [&](ModelResults& model) {
    visit.flatten(model);
    visit("thumbnails", model.thumbnails);
  });
  rows_fields(visit, models);
  visit("jobs", steps);
}

void fields(RecordVisitor& visit, StepSummary& step) {
  visit("stage", step.kind);
  visit("model_name", step.model);
  visit("recipe", step.recipe, kNullIfEmpty);
  visit("device", step.device, kNullIfEmpty);
  visit("backend", step.backend, kNullIfEmpty);
  visit("status", step.status);
  visit("seconds", step.seconds);
  visit("log", step.log, kNullIfEmpty);
  visit.derived("nodes", Strings(step.nodes.begin(), step.nodes.end()), kOmitIfEmpty);
  if (step.failure) visit.derived("reason", step.failure->describe());
}

}  // namespace edgewise
