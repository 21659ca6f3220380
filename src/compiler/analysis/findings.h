// Things in a model that predict trouble once it is converted or quantized.
#pragma once

#include "compiler/analysis/weights.h"

namespace edgewise::analysis {

struct Finding {
  std::string_view kind;  // "dead_channels"
  size_t node;            // in the survey
  std::string message;
};

// In the order of their nodes.
std::vector<Finding> find_trouble(const Survey& survey, const std::vector<Weight>& weights);

}  // namespace edgewise::analysis
