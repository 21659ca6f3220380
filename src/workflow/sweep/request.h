// What a sweep is asked to do, whether by flags or by a project file.
#pragma once

#include <functional>
#include <set>

#include "evaluation/inference/calibration.h"
#include "evaluation/tasks/test_set.h"
#include "evaluation/timing/benchmark.h"
#include "evaluation/validation/test_inputs.h"
#include "evaluation/validation/thresholds.h"
#include "targets/devices/named_devices.h"
#include "workflow/results/records.h"
#include "workflow/sweep/jobs/job.h"
#include "workflow/sweep/source.h"

namespace edgewise {

// Adds the place in the project file that an error comes from.
using Locate = std::function<Error(const Error&)>;
inline Error nowhere(const Error& error) { return error; }

struct DeviceRequest {
  std::string address;  // or a name
  DeviceChoices choices;
  std::string place;  // in the project file, if it is from there
};

// How one model runs on one device.
struct RunRequest {
  std::vector<const Backend*> backends;
  EngineRequest engine;
  Limits limits;
  Locate locate = nowhere;
};

inline constexpr int64_t kDefaultThumbnails = 8;

struct ModelRequest {
  ModelSource source;
  std::vector<std::string> recipes;  // empty for the usual ones, or "all"; the baseline is always added
  RecipeOptions recipe;
  bool has_target = false;  // otherwise each back end gets the layout that suits it
  bool external_data = false;
  ScoringOptions scoring;  // without data, variants are judged by validation alone
  Path calibration;        // samples or a saved file; empty to draw on those for scoring
  int64_t calibration_samples = kDefaultCalibrationSamples;
  Noise noise;            // to validate on, where there is no data
  Thresholds thresholds;  // any that is given is a budget
  TimingOptions timing;
  Budget budget;
  int64_t thumbnails = kDefaultThumbnails;  // for each variant
  std::vector<RunRequest> runs;             // for each of the sweep's devices
  Locate locate = nowhere;
};

inline constexpr const char* kResultsName = "results.json";
inline constexpr const char* kPreviousResultsName = "results.previous.json";

struct SweepRequest {
  Path project;                    // empty without one
  std::vector<std::string> notes;  // on that file
  std::vector<ModelRequest> models;
  std::vector<DeviceRequest> devices;
  std::vector<NamedDevice> named_devices;
  CustomBackends other_backends;  // which runs may point to
  bool shares_data = false;       // the devices are identical, and count as one
  std::set<Stage> stages;         // empty for all. What they need is added
  bool is_filtered = false;       // some models, devices or stages are left out
  LeftOut left_out;

  Path folder;
  std::vector<Path> other_inputs;   // files that the caller read, which must not be overwritten either
  std::vector<Path> other_outputs;  // and those that it will write
  // Of files that the output folder's list lacks: whether one is a sweep's results or report, and the
  // variants that the results there vouch for.
  std::function<bool(const Path&)> is_report = [](const Path&) { return false; };
  std::function<std::vector<Path>()> earlier_variants = [] { return std::vector<Path>(); };
  bool is_dry = false;    // it finds what is cached, and writes and runs nothing
  bool is_fresh = false;  // it takes nothing from the cache
  bool keeps_timings = false;
  int64_t cache_limit = 0;
  // With a cluster: the arguments from which a node makes this same request.
  std::vector<std::string> cluster_arguments;

  Progress progress = ignore_progress;
  Notice notice = ignore_notice;
  Notice log = ignore_notice;  // hears each line of each job's log

  bool uses_cluster() const { return !cluster_arguments.empty() && !is_dry; }
  Path results_file() const { return folder / kResultsName; }
  Path previous_results_file() const { return folder / kPreviousResultsName; }
  bool wants(Stage stage) const {
    return stages.empty() || stages.contains(stage) || stage <= std::min(*stages.rbegin(), Stage::kSend);
  }
};

}  // namespace edgewise
