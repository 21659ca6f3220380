// The samples that an evaluation scores, and how it scores them.
#pragma once

#include "evaluation/tasks/task.h"

namespace edgewise {

// Everything that decides a score, except the model and the device. Results record it.
struct EvaluationProtocol {
  Path data;
  int64_t available = 0;         // samples in the dataset
  std::optional<uint64_t> seed;  // where only some of them are scored
  std::optional<Preprocess> preprocess;
  std::string task{kNoTask};
  std::string task_settings;                  // see Task::describe()
  RawJson decoder;                            // likewise
  std::vector<std::string> unscored_outputs;  // those that the task does not read

  bool has_metric() const { return task != kNoTask; }

  void fields(RecordVisitor& visit);
};

void fields(RecordVisitor& visit, Preprocess& preprocess);

struct TestSet {
  DatasetPtr whole;
  std::vector<int64_t> chosen;  // ascending
  DataLoader loader;            // of the chosen samples
  EvaluationProtocol protocol;
  TaskOptions task;  // for evaluate_variants()

  // Refuses a model that has a task, and that cannot be scored on this dataset.
  static Result<TestSet> open(const ScoringOptions& options, const ModelPorts& model);

  bool has_metric() const { return protocol.has_metric(); }
};

}  // namespace edgewise
