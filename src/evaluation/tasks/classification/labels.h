#pragma once

#include "evaluation/data/dataset.h"
#include "evaluation/tasks/class_mapping.h"

namespace edgewise {

// A dataset's labels, as the model numbers them.
struct MappedLabels {
  std::vector<int32_t> labels;     // for each sample
  std::vector<std::string> names;  // for each of the model's classes; empty where unknown

  // Without flags, class names take precedence over numbers. Refuses labels that the model lacks.
  static Result<MappedLabels> of(const Dataset& dataset, const ModelClasses& model,
                                 const ClassMapping& mapping, std::vector<std::string>& warnings);
};

}  // namespace edgewise
