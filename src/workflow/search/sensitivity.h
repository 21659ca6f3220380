// Sensitivity analysis: which layers gain the most accuracy, for the least time, by staying in float.
#pragma once

#include "compiler/quant/quantizer.h"
#include "targets/backends/backend.h"
#include "workflow/results/records.h"

namespace edgewise {

// The most noise for the cost first. The costs are measured on `target`.
Result<std::vector<RankedLayer>> rank_layers(Quantizer& quantizer, const CalibrationData& samples,
                                             const Target& target, const RecipeOptions& options);

// Indices into the quantizer's operators: the layers, with the least noise for each weight in 4 bits first.
Result<std::vector<size_t>> rank_for_four_bits(Quantizer& quantizer, const CalibrationData& samples,
                                               const RecipeOptions& options);

// For a graph that needs no trip through a file.
Result<Artifact> plan_of(const Graph& graph);

}  // namespace edgewise
