#pragma once

#include "compiler/analysis/statistics.h"
#include "compiler/formats/model_info.h"

namespace edgewise::analysis {

// A stored tensor that a run computes with. One that several nodes share belongs to the first.
struct Weight {
  size_t value, node;     // indices into the model's values and nodes
  std::string_view role;  // Layer::role
  // A scalar, such as the 0.5 in a GELU, is checked but not counted.
  bool is_parameter = true;
  // Whether the statistics are of the dequantized values, as they are whenever the scale is known.
  bool is_dequantized = false;
  std::optional<int64_t> elements;  // more than the value has, where they are packed
  Statistics statistics;            // of no values, where the elements cannot be read
};

// In the order of their nodes. Shapes, indices, scales and zero points are not weights.
std::vector<Weight> find_weights(const ModelInfo& info);

}  // namespace edgewise::analysis
