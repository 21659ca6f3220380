// What each command other than `sweep` has to tell. report/text.h and report/json.h word it.
#pragma once

#include "quant/recipes.h"
#include "sweep/results.h"

namespace edgewise {

// What was run, and where.
struct Subject {
  Path model;
  Target target;
  std::vector<std::string> notes;
};

struct EvalResults {
  Subject subject;
  Path data;
  Preprocess preprocess;
  Evaluation evaluation;
};

struct BenchResults {
  Subject subject;
  Speed speed;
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
  std::string_view backend;
  Artifact artifact;
};

struct QuantizeResults {
  Path model, output;
  std::string_view recipe;
  int64_t bytes = 0;
  std::optional<Preprocess> preprocess;
  std::optional<CalibrationSummary> calibration;
  std::vector<std::string> notes;
};

struct RecipeList {
  std::span<const Recipe> recipes;
};

struct Version {
  std::string_view number = EDGEWISE_VERSION;
};

}  // namespace edgewise
