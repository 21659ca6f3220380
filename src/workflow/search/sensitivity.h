// Sensitivity analysis: which layers gain the most accuracy, for the least time, by staying in float.
#pragma once

#include "compiler/quant/quantizer.h"
#include "targets/backends/backend.h"

namespace edgewise {

struct RankedLayer {
  size_t index;  // among the quantizer's
  std::string name;
  double noise = 0;      // that quantizing it alone adds to the outputs, over their power
  double cost = 0;       // the time that keeping it in float adds, over that of the whole model in 8 bits
  double mac_share = 0;  // of the layers that could be quantized
  bool is_float = false;
};

// The most noise for the cost first. The costs are measured on `target`.
Result<std::vector<RankedLayer>> rank_layers(Quantizer& quantizer, const CalibrationData& samples,
                                             const Target& target, const RecipeOptions& options);

// For a graph that needs no trip through a file.
Result<Artifact> plan_of(const Graph& graph);

}  // namespace edgewise
