// Follows the error through the steps that really run. A fused step is compared with the value of the
// reference graph that its result stands for.
#pragma once

#include "evaluation/validation/reference.h"
#include "evaluation/validation/test_inputs.h"

namespace edgewise {

struct LayerCheck {
  std::string name, op;
  std::string counterpart;  // the reference's layer
  Similarity similarity;
  double drop_db = 0;  // how far its SQNR lies below the lowest of the layers that lead to it
};

struct LayerTrace {
  std::vector<LayerCheck> layers;  // in the order that they run
  int64_t steps_without_counterpart = 0;
  std::optional<size_t> first_jump;
};

struct LayerJob {
  const Graph& model;
  CompileOptions compile;
  const Graph* other;  // the reference, unless that is the model itself
  Precision precision;
  Isa reference_isa = Isa::kScalar;
};

// The target runs plans.
Result<LayerTrace> trace_layers(const Target& target, const LayerJob& job, const TestInputs& test_inputs,
                                const Progress& progress);

}  // namespace edgewise
