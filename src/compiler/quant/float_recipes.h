#pragma once

#include "compiler/quant/recipes.h"

namespace edgewise {

Result<Variant> make_fp32(const Graph& graph);
Result<Variant> make_fp16(const Graph& graph, const RecipeOptions& options);

// The fp32 variant, from which every other recipe starts. Refuses a model that is already quantized.
Result<Graph> float_baseline(const Graph& graph);

}  // namespace edgewise
