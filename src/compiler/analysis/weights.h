#pragma once

#include "compiler/analysis/statistics.h"
#include "compiler/formats/survey.h"

namespace edgewise::analysis {

// A stored tensor that a run computes with. One that several nodes share belongs to the first.
struct Weight {
  size_t value, node;     // in the survey
  std::string_view role;  // Layer::role
  // A lone number, such as the 0.5 in a GELU, is looked at but not counted.
  bool is_parameter = true;
  // The statistics of stored integers are those of the real numbers they stand for, where the scale is at
  // hand.
  bool is_dequantized = false;
  std::optional<int64_t> elements;       // more than the value has, where they are packed
  std::optional<Statistics> statistics;  // unless the elements cannot be read
};

// In the order of their nodes. Shapes, indices, scales and zero points are not weights.
std::vector<Weight> find_weights(const Survey& survey);

}  // namespace edgewise::analysis
