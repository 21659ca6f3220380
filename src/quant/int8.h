#pragma once

#include "quant/recipes.h"

namespace edgewise {

Result<Graph> make_int8_max(const Graph& graph, const RecipeOptions& options);

}  // namespace edgewise
