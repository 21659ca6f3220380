// The samples that a job scores, and how it scores them.
#pragma once

#include "evaluation/tasks/task.h"
#include "evaluation/tasks/task_choice.h"

namespace edgewise {

struct ScoringOptions {
  DataSource data;
  std::optional<int64_t> limit;
  uint64_t seed = 0;
  PreprocessOptions preprocess;
  std::string task_name;  // of a TaskKind, unchecked. Empty to go by the labels, the decoder and the model
  TaskOptions task;
  std::optional<double> expected;  // of the float model's headline figure, as a fraction of 1
  bool diagnoses = true;
};

// All that decides a score, but for the model and the device. Results record it.
struct Method {
  Path data;
  int64_t available = 0;         // samples in the dataset
  std::optional<uint64_t> seed;  // where only some of them are scored
  std::optional<Preprocess> preprocess;
  std::optional<Decoder> decoder;
  TaskKind task = TaskKind::kNone;
  std::vector<std::string> unscored_outputs;  // of a model with a metric
};

struct TestSet {
  DatasetPtr whole;
  std::vector<int64_t> chosen;  // ascending
  DataLoader loader;            // of those
  Method method;

  // Refuses a model that the labels or the options mean to be scored, and that cannot be.
  static Result<TestSet> open(const ScoringOptions& options, const ModelPorts& model);

  bool has_metric() const { return method.task != TaskKind::kNone; }
};

}  // namespace edgewise
