// How the user asked for a model to be scored. Each member is the flag of that name, unchecked.
#pragma once

#include "evaluation/data/dataset.h"
#include "evaluation/data/preprocess.h"
#include "evaluation/tasks/class_mapping.h"
#include "evaluation/tasks/detection/options.h"

namespace edgewise {

struct TaskOptions {
  std::string scores;  // classification: the output with the class scores
  DecoderOptions decoder;
  ClassMapping mapping;
  std::string chosen_task;  // not a flag: TestSet::open() sets it

  bool operator==(const TaskOptions&) const = default;
};

struct ScoringOptions {
  DataSource data;
  std::optional<int64_t> limit;
  uint64_t seed = 0;
  PreprocessOptions preprocess;
  std::string task_name;  // --task. If empty, the flags, the labels and the model decide
  TaskOptions task;
  std::optional<double> expected;  // --expect, as typed: see ScoreCheck::of()
  bool diagnoses = true;
};

}  // namespace edgewise
