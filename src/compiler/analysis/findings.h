// Warnings about what is likely to go wrong when a model is converted or quantized.
#pragma once

#include "compiler/analysis/weights.h"

namespace edgewise::analysis {

struct Finding {
  std::string_view kind;  // "dead_channels"
  size_t node;            // an index into the model's nodes
  std::string message;
};

// In the order of their nodes.
std::vector<Finding> collect_findings(const ModelInfo& info, const std::vector<Weight>& weights);

}  // namespace edgewise::analysis
