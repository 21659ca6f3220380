// What a sweep found. results.json is written from this, and every report from that.
#pragma once

#include <optional>

#include "evaluation/tasks/diagnose.h"
#include "workflow/results/changed_samples.h"
#include "workflow/results/records.h"
#include "workflow/sweep/request.h"
#include "workflow/sweep/samples.h"

namespace edgewise {

// What --only keeps out of a sweep, by name.
struct LeftOut {
  std::vector<std::string> models, devices;
};

// What the baseline is called where the model arrives quantized.
inline constexpr std::string_view kOriginalRecipe = "original";

// A variant's change from the float model, in two parts that add up to it.
struct LossSplit {
  Estimate quantization;  // from the float model to the variant, both on this machine's CPU
  Estimate device;        // from there to the variant on its device and back end
};

// One recipe on one device and back end. The parts fill in as the work goes, and a failure keeps those before
// it.
struct VariantResult {
  std::string recipe, device, backend;
  std::optional<Target> target;  // where the device was reached
  Limits limits;
  bool needs_score = true, needs_validation = false;  // to be within the budget
  size_t making = 0;        // which of the model's variants it runs; the baseline is 0
  std::string_view layout;  // the QuantTarget of that, if it has one

  std::vector<std::string> unscored_outputs;

  Path model, artifact;
  std::optional<Quantized> quantized;
  std::optional<Compiled> compiled;
  std::vector<std::string> notes;
  std::optional<Validation> validation;
  std::vector<LayerError> layer_errors;
  std::optional<Evaluation> evaluation;
  std::vector<Change> changes;  // these four only where the float model was scored too
  std::optional<Verdict> verdict;
  std::optional<LossSplit> split;
  std::optional<ChangedSamples> changed;
  std::optional<Speed> speed;  // never on an emulator
  bool is_timing_kept = false;

  bool is_finished = false;  // all its jobs have their results
  std::optional<Error> failure;

  std::string_view status() const { return failure ? "failed" : is_finished ? "ok" : "pending"; }
  int64_t model_bytes() const;
  int64_t shipped_bytes() const { return compiled ? compiled->artifact.bytes : 0; }
  // Its format is only imitated, so its timing says nothing.
  bool is_imitated() const { return compiled && !compiled->facts.emulated_format.empty(); }
  // Of "accuracy", "validation", "latency", "memory" and "size".
  std::vector<std::string_view> budgets_missed() const;
  // Unknown where none is missed, but not all were measured.
  std::optional<bool> within_budget() const;
  // Those that it keeps as measured, but that the evidence does not confirm. Empty unless it is within all.
  std::vector<std::string_view> budgets_unconfirmed() const;
  bool is_confirmed() const { return within_budget() == true && budgets_unconfirmed().empty(); }
  // About how many samples would confirm its accuracy and its validation, where that is lacking and known.
  std::optional<int64_t> samples_needed() const;
};

struct Recommendation {
  const VariantResult* variant = nullptr;  // null where there is none
  std::vector<const VariantResult*>
      tied;  // others within the budgets, whose speed cannot be told from its own
};

// The fastest of one device's variants that is within every budget so far, or without timings the smallest. A
// tie goes to one that is confirmed, then to the more accurate, and then to the smaller. One whose format is
// only imitated never wins.
Recommendation best_of(std::span<const VariantResult> variants);

struct ModelResults {
  std::string name, model;  // the second as the user knows it
  std::string sha256;
  std::optional<Method> method;
  std::optional<Hash> data_hash;
  std::optional<CalibrationSummary> calibration;
  Budget budget;
  double max_drop_points = 0;  // what that comes to, once the float model is scored
  Checkup checkup;             // of the float model
  bool is_baseline_at_chance = false;
  // For each device, for each of its back ends, each recipe, with the baseline first.
  std::vector<VariantResult> variants;
  std::map<int64_t, Thumbnail> thumbnails;  // by sample

  // Compares the variants that have been scored with the float model. `on_host` are the makings on this
  // machine.
  void judge(std::span<std::optional<Evaluation>> on_host);

  std::vector<std::span<const VariantResult>> by_device() const;
  // Whether the float model scores as one that works should. If not, a small change from it means nothing.
  bool is_baseline_sound() const;
  // For the variants of one device.
  Recommendation recommended(std::span<const VariantResult> rows) const {
    return is_baseline_sound() ? best_of(rows) : Recommendation{};
  }
  // The quickest of the devices' own.
  Recommendation recommended() const;
};

struct SweepResults {
  Path project;
  Path file;  // where they are saved
  std::string started;
  std::vector<std::string> notes;
  bool is_filtered = false;
  LeftOut left_out;
  std::deque<ModelResults> models;
  std::vector<std::shared_ptr<Device>> devices;
  std::vector<Job> jobs;

  bool complete() const;
};

}  // namespace edgewise
