#include "compiler/quant/recipes.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/quant/float_recipes.h"
#include "compiler/quant/quantizer.h"
#include "engine/ops/convolution.h"
#include "engine/ops/float8.h"

namespace edgewise {
namespace {

using Offsets = Scheme::Offsets;

constexpr Scheme plain_int8(RangeRule ranges, Offsets offsets = Offsets::kNever) {
  return {Numbers::kInt8, Numbers::kInt8, ranges, offsets};
}

constexpr Scheme corrected(Scheme scheme) {
  scheme.corrects_bias = true;
  return scheme;
}

constexpr Scheme at_its_best(Numbers weights) {
  return {.weights = weights,
          .activations = Numbers::kInt8,
          .ranges = RangeRule::kMse,
          .offsets = Offsets::kIfAllowed,
          .equalizes = true,
          .corrects_bias = true,
          .clips = true,
          .compensates = true};
}

}  // namespace

std::span<const Recipe> recipes() {
  using enum Numbers;
  using enum RangeRule;
  static constexpr Recipe kRecipes[] = {
      {"fp32", "32-bit floats, with constants and BatchNorm folded: the baseline", {}, true},
      {"fp16", "16-bit floats, but for what would overflow", {kFloat16, kFloat16}, true},
      {"int8-max", "8 bits, scaled to the largest value seen", plain_int8(kMax), true},
      {"int8-max-asym", "the same, with zero points", plain_int8(kMax, Offsets::kAlways)},
      {"int8-entropy", "8 bits, cut where the least information is lost", plain_int8(kEntropy)},
      {"int8-entropy-asym", "the same, with zero points", plain_int8(kEntropy, Offsets::kAlways)},
      {"int8-percentile", "8 bits, cut at --percentile", plain_int8(kPercentile)},
      {"int8-percentile-asym", "the same, with zero points", plain_int8(kPercentile, Offsets::kAlways)},
      {"int8-mse", "8 bits, cut where the squared error is least", plain_int8(kMse)},
      {"int8-mse-asym", "the same, with zero points", plain_int8(kMse, Offsets::kAlways)},
      {"int8", "8 bits at their best: equalized, compensated and corrected", at_its_best(kInt8), true},
      {"w8a16", "8-bit weights and 16-bit activations, for NPUs",
       corrected({kInt8, kInt16, kMax, Offsets::kAlways})},
      {"w4a8", "4-bit weights and 8-bit activations, by the methods of int8", at_its_best(kInt4)},
      {"fp8-max", "8-bit floats (E4M3), scaled to the largest value seen",
       corrected({kFloat8, kFloat8, kMax})},
      {"fp8-entropy", "8-bit floats, cut where the least information is lost",
       corrected({kFloat8, kFloat8, kEntropy})},
      {"int4-rtn", "4-bit weights in blocks, rounded to the nearest", {kInt4}},
      {"int4-awq-clip", "4-bit blocks, each clipped for the least error",
       corrected({.weights = kInt4, .clips = true})},
      {"int4-awq-lite", "4-bit blocks, finer where the inputs are large",
       corrected({.weights = kInt4, .scales_inputs = true})},
      {"int4-awq-lite-asym", "the same, with zero points",
       corrected({.weights = kInt4, .offsets = Offsets::kAlways, .scales_inputs = true})},
      {"int4-awq-full", "int4-awq-lite, and then int4-awq-clip",
       corrected({.weights = kInt4, .scales_inputs = true, .clips = true})},
      {"int4-gptq", "4-bit blocks whose rounding errors make up for each other",
       corrected({.weights = kInt4, .clips = true, .compensates = true})},
      {"auto", "int8, with the fewest layers in float that keep --max-drop", at_its_best(kInt8), false, true},
  };
  return kRecipes;
}

std::span<const QuantTarget> quant_targets() {
  using Levels = QuantTarget::Levels;
  using Pairs = QuantTarget::Pairs;
  static constexpr QuantTarget kTargets[] = {
      {.name = "cpu", .pairs = Pairs::kWhereCompensated},
      {.name = "onnxruntime", .levels = Levels::kUnsigned, .pairs = Pairs::kAlways},
      {.name = "tensorrt",
       .boundaries = Boundaries::kLayerInputs,
       .levels = Levels::kSigned,
       .has_integer_bias = false,
       .has_blocked_convolutions = false,
       .has_mixed_integers = false},
      {.name = "qnn",
       .boundaries = Boundaries::kEverywhere,
       .levels = Levels::kUnsigned,
       .has_blocked_convolutions = false,
       .has_float8 = false,
       .has_matmul_channels = false},
      {.name = "nvdla",
       .boundaries = Boundaries::kEverywhere,
       .levels = Levels::kSigned,
       .has_integer_bias = false,
       .has_blocked_convolutions = false,
       .has_mixed_integers = false,
       .has_float8 = false},
  };
  return kTargets;
}

Result<const Recipe*> find_recipe(std::string_view name) {
  const auto found = std::ranges::find(recipes(), name, &Recipe::name);
  if (found != recipes().end()) return &*found;
  return invalid("there is no recipe called '{}'", name)
      .hint("choose from {}", join(recipes(), [](const Recipe& recipe) { return recipe.name; }));
}

Result<const QuantTarget*> find_quant_target(std::string_view name) {
  const auto found = std::ranges::find(quant_targets(), name, &QuantTarget::name);
  if (found != quant_targets().end()) return &*found;
  return invalid("unknown --target '{}'", name)
      .hint("choose from {}", join(quant_targets(), [](const QuantTarget& target) { return target.name; }));
}

Result<void> check_suits(const Recipe& recipe, const QuantTarget& target) {
  const Scheme& scheme = recipe.scheme;
  const bool is_mixed = scheme.weights != scheme.activations && !scheme.is_weights_only();
  const char* lacks = is_mixed && !target.has_mixed_integers ? "such a mix of integers"
                      : scheme.offsets == Offsets::kAlways && target.levels == QuantTarget::Levels::kSigned
                          ? "zero points"
                      : scheme.weights == Numbers::kFloat8 && !target.has_float8 ? "8-bit floats"
                                                                                 : nullptr;
  if (!lacks) return {};
  return invalid("recipe '{}' needs {}, which {} does not take", recipe.name, lacks, target.name)
      .hint("use int8, or another --target");
}

Result<Variant> apply_recipe(const Recipe& recipe, const Graph& graph, const RecipeOptions& options) {
  assert(!recipe.searches);
  EW_TRY(check_suits(recipe, *options.target));
  if (recipe.scheme.weights == Numbers::kFloat32) return make_fp32(graph);
  if (recipe.scheme.weights == Numbers::kFloat16) return make_fp16(graph, options);
  return EW_TRY(Quantizer::prepare(graph, recipe.scheme, options)).build();
}

Result<void> calibrate_for_every_recipe(const Graph& graph, const RecipeOptions& options) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  const Statistics* statistics = EW_TRY(options.calibrator->statistics_of(baseline, Depth::kMoments));
  for (const bool per_tensor : {false, true})
    EW_TRY(options.calibrator->statistics_of(EW_TRY(equalize(baseline, *statistics, per_tensor)).graph,
                                             Depth::kRanges));
  return {};
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    const Op& op = node.op;
    return op.is<ops::Quantize>() || op.is<ops::Dequantize>() || op.is<ops::QuantizedConv>() ||
           op.is<ops::FromFloat8>();
  });
}

}  // namespace edgewise
