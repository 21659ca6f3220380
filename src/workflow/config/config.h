// The typed configuration of a sweep. Each single command uses some of its parts.
#pragma once

#include "compiler/quant/recipes.h"
#include "evaluation/tasks/test_set.h"
#include "evaluation/timing/benchmark.h"
#include "evaluation/validation/test_inputs.h"
#include "evaluation/validation/thresholds.h"
#include "host/options.h"
#include "targets/devices/settings.h"
#include "workflow/results/budget.h"

namespace edgewise {

// How to read a model. Assignments stay text until the model's input names are known.
struct ModelConfig {
  std::vector<std::string> shapes, constants, outputs;
  bool rewrites = true;

  bool operator==(const ModelConfig&) const = default;
};

struct QuantizeConfig {
  Path calibration;  // samples or a saved calibration; empty to draw on the scored samples
  int64_t calibration_samples = 256;
  RecipeOptions recipe;
  bool external_data = false;
};

// Where a model runs. `bench` takes a back end and a list of cores for each of its models.
struct TargetConfig {
  std::vector<std::string> devices, backends;
  bool shares_data = false;  // the devices are identical, and count as one
  DeviceOptionValues device_flags;
  EngineRequest engine;  // without its pinned cores, which are in `cores`
  std::vector<std::vector<int>> cores;
  CustomBackends custom_backends;  // a project file's `runners`

  // The values of --device, or else this machine.
  std::vector<std::string> addresses() const {
    return devices.empty() ? std::vector<std::string>{"local"} : devices;
  }
  // For model number `index` of `count`.
  Result<std::string> backend_name(size_t index = 0, size_t count = 1) const;
  Result<EngineRequest> engine_request(size_t index = 0, size_t count = 1) const;
  // The chosen back ends, without repeats.
  Result<std::vector<const Backend*>> find_backends() const;
  // Whether results are a list. Their form must not depend on how many devices happen to be attached.
  bool names_several_devices() const;
};

struct TimingConfig {
  std::optional<int64_t> runs, warmup, rounds;
  int64_t restarts = 0;
  std::optional<double> duration;

  Result<TimingOptions> resolve() const;
};

struct SweepConfig {
  std::vector<std::string> recipes;  // empty for the default ones
  std::vector<std::string> reports, only;
  Path folder, mace_devices;
  std::string post, cluster;
  int64_t thumbnails = 8;
  bool is_dry_run = false, is_verbose = false, reuses_timings = false;
};

struct Config {
  ModelConfig model;
  ScoringOptions scoring;
  QuantizeConfig quantize;
  AccuracyBudget budget;
  ResourceBudget limits;
  Thresholds thresholds;
  std::vector<float> input_range;
  TimingConfig timing;
  TargetConfig target;
  SweepConfig sweep;
  bool ignores_cache = false;  // nothing is taken from the cache

  Settings settings;     // what was set, and where
  std::string location;  // of the model or device in a project file, for an error that is about no setting

  // Parses settings of the sweep's options.
  static Result<Config> from(Settings settings, std::string location = "");

  bool is_set(std::string_view option) const { return find_setting(settings, option) != nullptr; }
  // Adds the line of the project file that set the error's option.
  Error locate(const Error& error) const;
  template <class T>
  Result<T> locate(Result<T> result) const {
    return result.ok() ? std::move(result) : locate(result.error());
  }

  // Refuses settings that contradict each other.
  Result<void> check() const;
  // For a single command, whose flags were parsed straight into the members. It records and checks them, and
  // takes a back end that is not built in from the project file in the current folder.
  Result<void> complete(const Settings& flags);

  // The random inputs that stand in for samples.
  RandomInputs random_inputs() const;
};

}  // namespace edgewise
