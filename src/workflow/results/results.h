// The record of a sweep. The sweep fills it, results.json holds it, and every report renders it.
//
// To add a result, add a member and its line in fields(), fill it in the sweep, and give it a column in
// report/sweep/columns.cpp.
#pragma once

#include <deque>

#include "evaluation/tasks/diagnosis.h"
#include "workflow/results/records.h"
#include "workflow/results/step_summary.h"
#include "workflow/results/string_lists.h"
#include "workflow/results/target_info.h"

namespace edgewise {

// What the baseline is called where the model arrives quantized.
inline constexpr std::string_view kOriginalRecipe = "original";

// A variant's change from the float model, in two parts that add up to it.
struct AccuracyLossBreakdown {
  Change quantization;  // from the float model to the variant, both on this machine's CPU
  Change device;        // from there to the variant on its device and back end

  void fields(RecordVisitor& visit) {
    visit("quantization", quantization);
    visit("device", device);
  }
};

// The samples on which a variant's prediction differs from the float model's.
struct ChangedSamples {
  int64_t count = 0;
  std::vector<ChangedSample> shown;  // the worst first

  void fields(RecordVisitor& visit) {
    visit("samples", count);
    visit("shown", shown);
  }
};

enum class BudgetKind { kAccuracy, kValidation, kLatency, kMemory, kSize };

inline std::span<const std::string_view> names_of(BudgetKind /*unused*/) {
  static constexpr std::string_view kNames[] = {"accuracy", "validation", "latency", "memory", "size"};
  return kNames;
}

// How a variant stands against its budgets.
struct BudgetStatus {
  std::optional<bool> within;  // empty if no budget is missed, but one was not measured
  std::vector<BudgetKind> missed;
  // For a variant that is within every budget as measured: the budgets that a confidence interval crosses,
  // and about how many samples would confirm the accuracy and the validation.
  bool is_unconfirmed = false;
  std::vector<BudgetKind> unconfirmed;
  std::optional<int64_t> samples_needed;

  bool is_confirmed() const { return within == true && !is_unconfirmed; }
  bool misses(BudgetKind budget) const { return std::ranges::count(missed, budget) > 0; }

  void fields(RecordVisitor& visit) {
    visit("within_budget", within);
    visit("budgets_missed", missed);
    visit("budgets_unconfirmed", unconfirmed);
    visit("unconfirmed", is_unconfirmed);
    visit("samples_needed", samples_needed);
    // Older files also call a variant unconfirmed that is over its budget.
    if (visit.reads_json() && within != true) is_unconfirmed = false;
  }
};

enum class RowStatus { kPending, kOk, kFailed };

inline std::span<const std::string_view> names_of(RowStatus /*unused*/) {
  static constexpr std::string_view kNames[] = {"pending", "ok", "failed"};
  return kNames;
}

// A row of the results: one recipe on one device and back end. Each step fills its own members, and those
// stay if a later step fails.
struct VariantResult {
  std::string recipe, device, backend;
  std::optional<TargetInfo> target;  // where the device was reached
  bool is_host_reference = false;    // see StepTarget
  ResourceBudget limits;
  bool needs_score = true, needs_validation = false;  // for the row to count as within budget
  size_t variant_index = 0;                           // among the model's variants; the baseline is 0
  std::string quant_target;                           // the name of its QuantTarget, if it has one

  Path model, artifact;
  std::vector<Path> other_files;  // the artifact's sidecars
  std::optional<Quantized> quantized;
  std::optional<Compiled> compiled;
  Strings notes;
  std::optional<Validation> validation;
  std::vector<LayerError> layer_errors;
  std::optional<Evaluation> evaluation;
  std::optional<ChangedSamples> changed;
  std::optional<Speed> speed;  // never on an emulator
  bool is_timing_cached = false;
  bool is_finished = false;  // every step has its result
  std::optional<Error> failure;

  // From judge_variants(). All but `budgets` need the float model's score.
  Named<Change> changes;
  std::optional<AccuracyCheck> accuracy;
  std::optional<AccuracyLossBreakdown> loss_split;
  BudgetStatus budgets;

  Strings report_notes;  // every note and warning, from write_notes()

  RowStatus status() const {
    return failure ? RowStatus::kFailed : is_finished ? RowStatus::kOk : RowStatus::kPending;
  }
  bool is_ok() const { return status() == RowStatus::kOk; }
  bool is_baseline() const { return recipe == "fp32" || recipe == kOriginalRecipe; }
  // The engine only emulates its number format, so its timing says nothing of hardware that has the format.
  bool has_emulated_format() const { return compiled && !compiled->info.emulated_format.empty(); }
  Strings all_notes() const;  // `notes`, after the quantizer's and the compiler's

  // Each is null or empty where it was not measured.
  const Metric* primary() const;
  std::optional<Estimate> score() const;   // of the primary metric
  std::optional<Estimate> change() const;  // likewise
  std::optional<double> sqnr_db() const { return validation ? validation->worst_sqnr_db() : std::nullopt; }
  std::optional<Estimate> speedup() const { return speed ? speed->speedup() : std::nullopt; }
  std::optional<int64_t> artifact_bytes() const;

  void fields(RecordVisitor& visit) {
    visit("recipe", recipe, kRequired);
    visit("device", device, kRequired);
    visit("backend", backend, kRequired);
    status_fields(visit);
    visit.flatten(target, "cpu");
    if (target) visit("setup", target->description);
    if (target) visit("like_host", is_host_reference);
    visit("model", model, kOmitIfEmpty);
    visit("target", quant_target, kNullIfEmpty);
    visit.derived("quantized", nullptr);  // these two keys are in every row
    visit.derived("emulated_format", nullptr);
    visit.flatten(quantized, "size_bytes");
    visit("artifact", artifact, kOmitIfEmpty);
    visit.flatten(compiled, "artifact_bytes");
    if (compiled) visit("other_files", other_files);
    if (has_emulated_format()) visit.derived("emulated", true);
    visit.shown_as("notes", notes, all_notes());
    visit("remarks", report_notes);
    visit("limits", limits);
    visit.flatten(budgets);
    visit("validation", validation, kOmitIfEmpty);
    visit("change", changes, kOmitIfEmpty);
    visit("loss_split", loss_split, kOmitIfEmpty);
    visit.flatten(evaluation, "samples");
    visit("changed", changed, kOmitIfEmpty);
    visit.flatten(speed, "latency_ms");
    if (speed) visit("timing_kept", is_timing_cached);
    visit("layer_errors", layer_errors);
  }
  void status_fields(RecordVisitor& visit);
};

struct Recommendation {
  // Another variant within the budgets, whose speed cannot be told from the recommended variant's.
  struct Tie {
    std::string recipe, backend;
    Estimate speedup;  // over the recommended variant

    void fields(RecordVisitor& visit) {
      visit("recipe", recipe);
      visit("backend", backend);
      visit("speedup", speedup);
    }
  };

  std::string recipe, device, backend;
  Path artifact, model;
  bool is_confirmed = false;
  std::optional<int64_t> samples_needed;
  std::vector<Tie> ties;

  void fields(RecordVisitor& visit) {
    visit("recipe", recipe);
    visit("device", device);
    visit("backend", backend);
    visit("artifact", artifact);
    visit("model", model);
    visit("confirmed", is_confirmed);
    visit("samples_needed", samples_needed);
    visit("tied_with", ties);
  }
};

struct Thumbnail {
  int64_t index = 0;              // of the sample
  int64_t width = 0, height = 0;  // of the original image, on which regions are measured
  std::string jpeg;               // in base64

  void fields(RecordVisitor& visit);
};

struct ModelResults;

// A view of one model's variants on one device.
struct DeviceResults {
  const ModelResults& model;
  std::span<const VariantResult> rows;  // at least one, with the baseline first
  const Recommendation* recommendation = nullptr;
  const VariantResult* recommended = nullptr;

  const std::string& device() const { return rows[0].device; }
  // The recipe, with the back end where there are several.
  std::string label_of(const VariantResult& row) const;
};

struct ModelResults {
  std::string name, model;  // `model` is the path or address, as the user gave it
  std::string sha256;
  std::optional<EvaluationProtocol> protocol;  // where there is data
  std::string data_hash;                       // of the scored samples and their labels
  std::optional<CalibrationSummary> calibration;
  AccuracyBudget budget;
  ScoreCheck score_check;  // of the float model
  // For each device, for each of its back ends, each recipe, with the baseline first.
  std::vector<VariantResult> variants;
  std::vector<Thumbnail> thumbnails;  // by ascending index

  // From judge_variants().
  std::vector<MetricDefinition> metrics;  // the primary one first; empty until a variant is scored
  double max_drop = 0;                    // see AccuracyBudget::max_drop_from()
  bool is_baseline_at_chance = false;
  std::vector<Recommendation> recommended_by_device;
  std::optional<Recommendation> recommended;  // the fastest over all devices

  // From write_notes().
  Strings method_notes;    // on how the model was measured
  Strings baseline_notes;  // on a low score of the float model

  bool has_task() const { return protocol && protocol->has_metric(); }
  const MetricDefinition* primary() const { return metrics.empty() ? nullptr : metrics.data(); }
  // Whether the float model scores as a working model should. If not, a small change from it means nothing.
  bool is_baseline_plausible() const;
  std::vector<DeviceResults> by_device() const;

  // All but the variants and the thumbnails, which SweepResults lists.
  void fields(RecordVisitor& visit);
};

struct SweepResults {
  Path project;
  Path file;  // where the results are saved
  std::string started;
  Strings notes;
  bool is_filtered = false;
  FilteredOut filtered_out;
  std::deque<ModelResults> models;
  std::string version = EDGEWISE_VERSION;

  // record_progress() fills the rest.
  std::vector<StepSummary> steps;
  bool is_complete = false;
  std::vector<LinkStats> links;
  Strings transfer_notes;

  void record_progress(std::vector<StepSummary> summaries, std::span<const std::shared_ptr<Device>> devices);
  // Each model's by_device(), in turn.
  std::vector<DeviceResults> by_device() const;

  void fields(RecordVisitor& visit);
};

void fields(RecordVisitor& visit, StepSummary& step);

}  // namespace edgewise
