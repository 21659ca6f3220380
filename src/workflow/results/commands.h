// What each command other than `sweep` has to tell. report/text.h and report/json.h word it.
#pragma once

#include <variant>

#include "compiler/quant/recipes.h"
#include "evaluation/validation/validate.h"
#include "host/cache_folder.h"
#include "workflow/package/package.h"
#include "workflow/results/readiness.h"
#include "workflow/results/results.h"
#include "workflow/sweep/artifacts.h"

namespace edgewise {

// What was run, and where.
struct Subject {
  Path model;
  Target target;
  ArtifactInfo artifact;
};

struct Scores {
  // Of the model that --against names, on this machine.
  struct Comparison {
    Path model;
    Evaluation evaluation;
    std::vector<Change> changes;
  };

  Method method;
  Evaluation evaluation;
  Checkup checkup;
  std::optional<Comparison> against;
  bool shows_classes = false;  // in text. JSON always has them
};

struct EvalResults {
  Subject subject;
  Scores scores;
  Path saved_detections;
};

// Of a file of detections.
struct DetectionResults {
  Path detections;
  Scores scores;
};

struct ValidationResults {
  // One of `files`, `data` and `noise` is there.
  struct Inputs {
    int64_t samples = 1;
    std::vector<Path> files;
    Path data;
    std::optional<Preprocess> preprocess;
    std::vector<SkippedSample> skipped;
    std::optional<Noise> noise;
  };

  Subject subject;
  Reference reference;
  Inputs inputs;
  Precision precision = Precision::kFloat32;
  Thresholds thresholds;
  Validation validation;
  std::optional<LayerTrace> trace;
};

struct BenchResults {
  Subject subject;
  Speed speed;
};

// Of several models or devices. One that failed is an error.
template <class Results>
struct Several {
  struct Failed {
    Subject subject;
    Error error;
  };
  std::vector<std::variant<Results, Failed>> results;
  bool ran_at_once = false;  // the models of each device did
};

// Each device's sum over its models.
inline std::map<std::string, double> runs_per_second_together(const Several<BenchResults>& several) {
  std::map<std::string, double> sums;
  for (const auto& row : several.results) {
    const auto* results = std::get_if<BenchResults>(&row);
    if (results && several.ran_at_once)
      sums[results->subject.target.device->name()] += results->speed.runs_per_second;
  }
  return sums;
}

// On each device that ran several models in turn: the fastest, and those that tie with it.
inline std::map<std::string, std::vector<const BenchResults*>> fastest_on_each_device(
    const Several<BenchResults>& several) {
  std::map<std::string, std::vector<const BenchResults*>> rows, fastest;
  for (const auto& row : several.results) {
    if (const auto* results = std::get_if<BenchResults>(&row); results && !several.ran_at_once)
      rows[results->subject.target.device->name()].push_back(results);
  }
  for (const auto& [device, own] : rows) {
    if (own.size() < 2) continue;
    std::vector<const Speed*> speeds;
    for (const BenchResults* row : own) speeds.push_back(&row->speed);
    for (const size_t index : tied_for_fastest(speeds)) fastest[device].push_back(own[index]);
  }
  return fastest;
}

struct DeviceList {
  struct Entry {
    std::string name;
    Result<std::shared_ptr<Device>> device;
    std::vector<std::string_view> backends;
    std::optional<runner::Removed> removed;
    std::map<std::string, std::vector<Description>> accelerators;  // by back end
    std::vector<Path> fetched;
  };
  std::vector<Entry> entries;
};

struct RunResults {
  struct Output {
    Port port;
    Path file;
  };
  Subject subject;
  std::vector<Output> outputs;
};

struct CompileResults {
  Path model, output;
  std::string backend, tool;
  Artifact artifact;
};

struct PackageResults {
  Path output;
  package::Request request;
  int64_t bytes = 0;
  std::string manifest;
};

struct QuantizeResults {
  Path model, output;  // there is no output where it only calibrated
  std::string recipe;
  std::string_view target;
  Path saved_calibration;
  int64_t bytes = 0;
  std::optional<CalibrationSummary> calibration;
  std::optional<Coverage> coverage;
  std::optional<Validation> validation;
  std::optional<Search> search;
  std::vector<std::string> notes;
};

// What a sweep would do.
struct DryRun {
  std::vector<std::string> notes;
  std::vector<Job> jobs;
};

struct WrittenFiles {
  std::vector<Path> files;
};

struct RecipeList {
  std::span<const Recipe> recipes;
};

struct Version {
  std::string_view number = EDGEWISE_VERSION;
};

}  // namespace edgewise
