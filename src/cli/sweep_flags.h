// From the flags of `sweep`, and the project file that lies under them, to what the sweep is to do.
#pragma once

#include "cli/model_flags.h"
#include "cli/recipe_flags.h"
#include "cli/shared_flags.h"
#include "cli/target_flags.h"
#include "workflow/config/project.h"
#include "workflow/sweep/request.h"

namespace edgewise::cli {

struct SweepFlags {
  ModelFlags model{ModelFlags::Takes::kOnnx};
  ScoringFlags scoring;
  RecipeFlags recipe;
  TimingFlags timing;
  TargetFlags target;
  std::vector<std::string> recipes, reports, only;
  std::string folder, post, cluster, mace_devices, max_latency;
  Limits limits;
  Thresholds thresholds;
  std::vector<float> input_range;
  std::optional<int64_t> thumbnails;
  bool is_dry = false, is_fresh = false, is_verbose = false, keeps_timings = false;

  void declare(Flags& flags);
  static Result<SweepFlags> of(const project::Settings& settings);
  static std::vector<project::FlagKind> kinds();

  // These leave open what the flags do not say: the model's source and its runs.
  Result<ModelRequest> model_request() const;
  Result<RunRequest> run_request(const CustomBackends& runners) const;
};

// `subject` is a model, a project file, or empty for the usual one. The reports are its `other_outputs`.
Result<SweepRequest> sweep_request(const std::string& subject, const project::Settings& typed);

// Where that sweep would write, as far as can be told though it has a mistake. Empty where it names nothing
// to sweep.
std::optional<Path> output_folder_of(const std::string& subject, const project::Settings& typed);

// None where the current folder has no such file.
Result<std::vector<NamedDevice>> devices_of_usual_project();
Result<CustomBackends> runners_of_usual_project();

}  // namespace edgewise::cli
