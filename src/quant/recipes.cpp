#include "quant/recipes.h"

#include <algorithm>

#include "base/text.h"
#include "ops/convolution.h"
#include "quant/float_recipes.h"
#include "quant/int8.h"

namespace edgewise {

bool is_quantized(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [](const Node& node) {
    return node.op.is<ops::Quantize>() || node.op.is<ops::Dequantize>() || node.op.is<ops::QuantizedConv>();
  });
}

std::span<const Recipe> recipes() {
  static constexpr Recipe kRecipes[] = {
      {"fp32", "32-bit floats, with constants and BatchNorm folded: the baseline", false, make_fp32},
      {"fp16", "16-bit floats, at half the size; inputs and outputs keep their types", false, make_fp16},
      {"int8-max", "8-bit weights for each channel and activations, scaled to the largest value seen", true,
       make_int8_max},
  };
  return kRecipes;
}

Result<const Recipe*> find_recipe(std::string_view name) {
  for (const Recipe& recipe : recipes()) {
    if (recipe.name == name) return &recipe;
  }
  return invalid("there is no recipe called '{}'", name)
      .hint("choose from {}", join(recipes(), [](const Recipe& recipe) { return recipe.name; }));
}

}  // namespace edgewise
