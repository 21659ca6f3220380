#pragma once

#include "compiler/quant/recipes.h"

namespace edgewise {

Result<Variant> make_fp32(const Graph& graph);
Result<Variant> make_fp16(const Graph& graph, const RecipeOptions& options);

// Where every recipe that lowers precision starts: the fp32 variant, of a model that is not quantized
// already.
Result<Graph> float_baseline(const Graph& graph);

}  // namespace edgewise
