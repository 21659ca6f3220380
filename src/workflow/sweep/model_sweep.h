// One model's part of a sweep: its variants, the targets that they run on, and the steps that join the two.
// Rows and steps are made from the same lists of recipes and targets, so no variant can go missing.
#pragma once

#include "workflow/cluster/cluster.h"
#include "workflow/steps/compile.h"
#include "workflow/steps/quantize.h"
#include "workflow/steps/validate.h"
#include "workflow/sweep/devices.h"
#include "workflow/sweep/output_folder.h"

namespace edgewise {

// What all the models of a sweep share.
struct SweepContext {
  const SweepRequest& request;
  StepList& steps;
  const Cluster* cluster = nullptr;
  // Makes a change to the results, under their lock, and saves them.
  std::function<Result<void>(const std::function<void()>& change)> update;
  // Must come before writing a file that is not among ModelSweep::possible_outputs().
  std::function<Result<void>(const Path& file)> reserve;
};

inline StepPolicy step_policy(const SweepRequest& request) {
  return {request.config.sweep.is_dry_run, request.config.ignores_cache, request.step_kinds,
          request.folder / "logs"};
}

class ModelSweep {
 public:
  ModelSweep(const SweepContext& sweep, const ModelRequest& request, ModelResults& results);

  // Setup, in this order (setup.cpp). These functions refuse an invalid request, and write nothing.
  Result<void> choose_recipes();
  bool needs_fetching() const { return !is_available(request_.source); }
  // If the sweep has other models, a model that cannot be fetched or imported fails only its own rows.
  Result<void> open();
  Result<void> choose_targets(std::span<const DeviceGroup> devices, const DeviceGroup& host);
  Result<void> add_steps();
  // A cluster's node is told the key of the scored samples.
  Result<void> read_samples(std::optional<Hash> scored_key = {});

  // Runs every step. A step's failure goes into its rows, so this fails only if the results cannot be saved.
  Result<void> run();
  // For a cluster's node: the calibration, and then `variant`, if that is given.
  void build_only(std::optional<size_t> variant);
  // Brings the rows up to date with the steps.
  void update_rows();

  const Samples& samples() const { return *samples_; }
  std::vector<Path> files_read() const;
  std::vector<Path> possible_outputs() const;
  // The files that are up to date once the steps are done.
  std::vector<Path> files_made(const OutputFolder& folder) const;

 private:
  // In SweptVariant, Build and Run, a step is null where it does not apply, or where --only leaves it out.

  // A recipe in one QDQ layout.
  struct SweptVariant {
    const Recipe* recipe = nullptr;
    const QuantTarget* quant_target = nullptr;  // null where the recipe suits every back end
    Path path;
    Step *quantize = nullptr, *validate_layers = nullptr;

    std::optional<QuantizedVariant> quantized;
    std::vector<LayerError> layer_errors;
  };
  // A compiled variant. Targets that run plans share a build, since plans are device-independent.
  struct Build {
    size_t variant = 0;
    const StepTarget* target = nullptr;
    Path path;
    Step* compile = nullptr;

    std::optional<CompiledArtifact> compiled;

    std::vector<Path> sidecar_paths() const;
  };
  // One variant on one target.
  struct Run {
    size_t variant = 0;
    const StepTarget* target = nullptr;
    VariantResult* row = nullptr;  // null for an extra run on the host, for AccuracyLossBreakdown
    const Build* build = nullptr;
    Step *send = nullptr, *validate = nullptr, *evaluate = nullptr, *benchmark = nullptr;

    const Artifact& artifact() const { return build->compiled->artifact; }
    const Hash& artifact_key() const { return build->compiled->record.artifact.key; }
  };

  // setup.cpp
  Result<void> import();
  bool has_data() const;
  bool has_metric() const;
  Result<size_t> variant_for(const Recipe& recipe, const StepTarget& target);
  Result<void> add_rows();
  const Build& build_for(size_t variant, const StepTarget& target);
  void add_steps_of(Run& run);
  Step& add_step(StepSummary summary, std::initializer_list<Step*> needs, std::string_view label);
  std::string label_of(const SweptVariant& variant) const;
  std::string with_model_name(std::string_view label) const;
  Error locate(const Error& error) const;

  // build.cpp: import, calibrate, quantize and compile.
  Result<void> build_variants();
  Result<void> build_on_cluster();
  QuantizeArgs quantize_args(const SweptVariant& variant);
  void load_cached_variants();
  std::optional<CalibrationDetail> calibration_needed() const;
  void calibrate_if_needed();
  void quantize_variant(SweptVariant& variant);
  void compile_build(Build& build);

  // measure.cpp: send, validate and evaluate, on all devices at once.
  class Evaluator;
  Result<void> validate_and_evaluate();

  // time.cpp: benchmark, with nothing else under way.
  Result<void> time_variants();
  Result<void> time_on(const std::string& device);
  CacheKey benchmark_key(const Run& run, const Run* baseline) const;

  const SweepContext& sweep_;
  const ModelRequest& request_;
  const Config& config_;
  ModelResults& results_;

  std::optional<ImportedModel> model_;
  std::optional<Samples> samples_;
  std::vector<const Recipe*> recipes_;  // the baseline first
  std::deque<StepTarget> targets_;      // the user's targets, and then the host if it is not among them
  std::vector<ResourceBudget> limits_;  // for each of the user's targets
  const StepTarget* host_ = nullptr;    // the reference back end on this machine

  Step *import_step_ = nullptr, *calibrate_step_ = nullptr;
  std::deque<SweptVariant> variants_;  // the baseline first
  std::deque<Build> builds_;
  std::vector<Run> runs_;
  std::vector<std::optional<Evaluation>> on_host_;  // by variant
};

}  // namespace edgewise
