// One model's part of a sweep: its variants, the targets that they run on, and the steps that join the two.
// Rows and steps are made from the same two lists, so no variant can go missing.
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
  // Must come before a file that was not planned is written to the output folder.
  std::function<Result<void>(const Path& file)> claim;
};

inline StepPolicy step_policy(const SweepRequest& request) {
  return {request.config.sweep.is_dry, request.config.is_fresh, request.stages, request.folder / "logs"};
}

class ModelSweep {
 public:
  ModelSweep(const SweepContext& sweep, const ModelRequest& request, ModelResults& results);

  // Planning, in this order (plan.cpp). These refuse a mistake in the request, and write nothing.
  Result<void> choose_recipes();
  bool needs_fetching() const { return !is_available(request_.source); }
  // Among several, a model that cannot be fetched or run fails only its own rows.
  Result<void> open();
  Result<void> choose_targets(std::span<const SweepDevice> devices, const SweepDevice& host);
  Result<void> add_steps();
  // A cluster's node is told the key of the scored samples.
  Result<void> read_samples(std::optional<Hash> scored_key = {});

  // Runs every step. A step's failure goes into its rows, so this fails only if the results cannot be saved.
  Result<void> run();
  // For a cluster's node: the calibration, and then one variant if any is named.
  void build_only(std::optional<size_t> variant);
  // Brings the rows up to date with the steps.
  void update_rows();

  const Samples& samples() const { return *samples_; }
  std::vector<Path> files_read() const;
  // All that the steps may write, and those that are up to date once the steps are done.
  std::vector<Path> files_planned() const;
  std::vector<Path> files_made(const OutputFolder& folder) const;

 private:
  // In these three, a step is null where it does not apply, or where --only leaves it out.

  // A recipe in one QDQ layout.
  struct SweptVariant {
    const Recipe* recipe = nullptr;
    const QuantTarget* layout = nullptr;  // null where the recipe suits every back end
    Path path;
    Step *quantize = nullptr, *validate_layers = nullptr;

    std::optional<QuantizedVariant> quantized;
    std::vector<LayerError> layer_errors;
  };
  // A variant, compiled. Targets that run plans share one.
  struct Build {
    size_t variant = 0;
    const TargetSlot* slot = nullptr;
    Path path;
    Step* compile = nullptr;

    std::optional<CompiledArtifact> compiled;
  };
  // One variant on one target.
  struct Run {
    size_t variant = 0;
    const TargetSlot* slot = nullptr;
    VariantResult* row = nullptr;  // null for a score on the host that only serves as a reference
    const Build* build = nullptr;
    Step *send = nullptr, *validate = nullptr, *evaluate = nullptr, *benchmark = nullptr;

    const Artifact& artifact() const { return build->compiled->artifact; }
    const Hash& artifact_key() const { return build->compiled->record.artifact.key; }
  };

  // plan.cpp
  Result<void> import();
  bool has_data() const;
  bool has_metric() const;
  Result<size_t> variant_for(const Recipe& recipe, const TargetSlot& slot);
  Result<void> add_rows();
  const Build& build_for(size_t variant, const TargetSlot& slot);
  void add_steps_of(Run& run);
  Step& add_step(Job job, std::initializer_list<Step*> needs, std::string_view label);
  std::string label_of(const SweptVariant& variant) const;
  std::string with_model_name(std::string_view label) const;
  Error locate(const Error& error) const;

  // build.cpp: import, calibrate, quantize and compile.
  Result<void> build_variants();
  Result<void> build_on_cluster();
  QuantizeJob quantize_job(const SweptVariant& variant);
  void recall_variants();
  std::optional<CalibrationDetail> calibration_needed() const;
  void calibrate_if_needed();
  void quantize_variant(SweptVariant& variant);
  void compile_build(Build& build);

  // check.cpp: send, validate and evaluate, on all devices at once.
  class Checker;
  Result<void> check_variants();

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
  std::deque<TargetSlot> slots_;        // those with rows, and then the host if it is not among them
  std::vector<Limits> limits_;          // of each slot that has rows
  const TargetSlot* host_ = nullptr;    // the reference back end on this machine

  Step *convert_ = nullptr, *calibrate_ = nullptr;
  std::deque<SweptVariant> variants_;  // the baseline first
  std::deque<Build> builds_;
  std::vector<Run> runs_;
  std::vector<std::optional<Evaluation>> on_host_;  // by variant
};

}  // namespace edgewise
