#include "compiler/quant/recipes.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/quant/float_recipes.h"
#include "compiler/quant/quantizer.h"
#include "compiler/quant/self_check.h"
#include "engine/ops/convolution.h"
#include "engine/ops/float8.h"

namespace edgewise {
namespace {

using Asymmetry = Scheme::Asymmetry;

constexpr Scheme plain_int8(CalibrationMethod ranges, Asymmetry asymmetry = Asymmetry::kNever) {
  return {QuantType::kInt8, QuantType::kInt8, ranges, asymmetry};
}

constexpr Scheme corrected(Scheme scheme) {
  scheme.corrects_bias = true;
  return scheme;
}

constexpr Scheme with_all_methods(QuantType weights) {
  return {.weights = weights,
          .activations = QuantType::kInt8,
          .ranges = CalibrationMethod::kMse,
          .asymmetry = Asymmetry::kIfAllowed,
          .equalizes = true,
          .corrects_bias = true,
          .clips = true,
          .uses_gptq = true,
          .checks_itself = true};
}

}  // namespace

std::span<const Recipe> recipes() {
  using enum QuantType;
  using enum CalibrationMethod;
  static constexpr Recipe kRecipes[] = {
      {"fp32", "the float32 baseline, with constants and BatchNorm folded", {}, true},
      {"fp16", "float16, with nodes that would overflow kept in float32", {kFloat16, kFloat16}, true},
      {"int8-max", "int8, min-max calibration, symmetric", plain_int8(kMax), true},
      {"int8-max-asym", "int8, min-max calibration, asymmetric", plain_int8(kMax, Asymmetry::kAlways)},
      {"int8-entropy", "int8, entropy (KL) calibration, symmetric", plain_int8(kEntropy)},
      {"int8-entropy-asym", "int8, entropy (KL) calibration, asymmetric",
       plain_int8(kEntropy, Asymmetry::kAlways)},
      {"int8-percentile", "int8, percentile calibration, symmetric", plain_int8(kPercentile)},
      {"int8-percentile-asym", "int8, percentile calibration, asymmetric",
       plain_int8(kPercentile, Asymmetry::kAlways)},
      {"int8-mse", "int8, MSE calibration, symmetric", plain_int8(kMse)},
      {"int8-mse-asym", "int8, MSE calibration, asymmetric", plain_int8(kMse, Asymmetry::kAlways)},
      {"int8", "int8 with per-channel scales and GPTQ, checked on the calibration data",
       with_all_methods(kInt8), true},
      {"int8-dynamic",
       "int8 with activation ranges found in each run; needs no calibration",
       {.weights = kInt8, .activations = kInt8, .is_dynamic = true}},
      {"w8a16", "int8 weights and uint16 activations, for NPUs",
       corrected({kInt8, kInt16, kMax, Asymmetry::kAlways})},
      {"w4a8", "int4 weights and 8-bit activations, by the methods of int8", with_all_methods(kInt4)},
      {"fp8-max", "float8 (E4M3), min-max calibration", corrected({kFloat8, kFloat8, kMax})},
      {"fp8-entropy", "float8 (E4M3), entropy (KL) calibration", corrected({kFloat8, kFloat8, kEntropy})},
      {"int4-rtn", "int4 weights only, round to nearest", {kInt4}},
      {"int4-awq-clip", "int4 weights only, AWQ clipping", corrected({.weights = kInt4, .clips = true})},
      {"int4-awq-lite", "int4 weights only, AWQ scaling", corrected({.weights = kInt4, .uses_awq = true})},
      {"int4-awq-lite-asym", "int4 weights only, AWQ scaling, asymmetric",
       corrected({.weights = kInt4, .asymmetry = Asymmetry::kAlways, .uses_awq = true})},
      {"int4-awq-full", "int4 weights only, AWQ scaling and clipping",
       corrected({.weights = kInt4, .uses_awq = true, .clips = true})},
      {"int4-gptq", "int4 weights only, GPTQ",
       corrected({.weights = kInt4, .clips = true, .uses_gptq = true})},
      {"auto", "mixed precision: the fastest mix that keeps --max-drop and --max-size",
       with_all_methods(kInt8), false, true},
  };
  return kRecipes;
}

std::span<const QuantTarget> quant_targets() {
  using Signedness = QuantTarget::Signedness;
  using PairSums = QuantTarget::PairSums;
  static constexpr QuantTarget kTargets[] = {
      {.name = "cpu", .pair_sums = PairSums::kWithGptq, .has_epilogues = true, .runs_any_onnx = true},
      {.name = "onnxruntime",
       .signedness = Signedness::kUnsigned,
       .pair_sums = PairSums::kAlways,
       .runs_any_onnx = true},
      {.name = "tensorrt",
       .qdq_policy = QdqPolicy::kLayerInputs,
       .signedness = Signedness::kSigned,
       .has_integer_bias = false,
       .has_blocked_convolutions = false,
       .has_mixed_integers = false},
      {.name = "qnn",
       .qdq_policy = QdqPolicy::kEverywhere,
       .signedness = Signedness::kUnsigned,
       .fallback = QuantType::kInt16,
       .has_blocked_convolutions = false,
       .has_float8 = false,
       .has_matmul_channels = false},
      {.name = "nvdla",
       .qdq_policy = QdqPolicy::kEverywhere,
       .signedness = Signedness::kSigned,
       .fallback = QuantType::kInt8,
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
      .hint("choose from {}", join(recipes(), [](const Recipe& recipe) { return recipe.name; }))
      .about("recipes");
}

Result<const QuantTarget*> find_quant_target(std::string_view name) {
  const auto found = std::ranges::find(quant_targets(), name, &QuantTarget::name);
  if (found != quant_targets().end()) return &*found;
  return invalid("unknown --target '{}'", name)
      .hint("choose from {}", join(quant_targets(), [](const QuantTarget& target) { return target.name; }))
      .about("target");
}

Result<void> check_target_supports(const Recipe& recipe, const QuantTarget& target) {
  const Scheme& scheme = recipe.scheme;
  const bool is_mixed = scheme.weights != scheme.activations && !scheme.is_weights_only();
  const char* lacks =
      is_mixed && !target.has_mixed_integers ? "weights and activations of different widths"
      : scheme.asymmetry == Asymmetry::kAlways && target.signedness == QuantTarget::Signedness::kSigned
          ? "zero points"
      : scheme.weights == QuantType::kFloat8 && !target.has_float8 ? "8-bit floats"
      : scheme.is_dynamic && !target.runs_any_onnx                 ? "dynamic quantization"
                                                                   : nullptr;
  if (!lacks) return {};
  return invalid("recipe '{}' needs {}, which {} does not take", recipe.name, lacks, target.name)
      .hint("use int8, or another --target")
      .about("recipes");
}

Result<Variant> apply_recipe(const Recipe& recipe, const Graph& graph, const RecipeOptions& options) {
  assert(!recipe.is_mixed_precision);
  EW_TRY(check_target_supports(recipe, *options.target));
  if (recipe.scheme.weights == QuantType::kFloat32) return make_fp32(graph);
  if (recipe.scheme.weights == QuantType::kFloat16) return make_fp16(graph, options);
  if (!recipe.scheme.checks_itself) return EW_TRY(Quantizer::prepare(graph, recipe.scheme, options)).build();
  return make_checked_variant(graph, recipe.scheme, options);
}

Result<void> calibrate_for_every_recipe(const Graph& graph, const RecipeOptions& options) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  const Statistics* statistics =
      EW_TRY(options.calibrator->statistics_of(baseline, CalibrationDetail::kMoments));
  // The equalized graphs have statistics of their own, and the self-checks need the samples.
  for (const bool per_tensor : {false, true})
    EW_TRY(options.calibrator->statistics_of(
        EW_TRY(equalize(baseline, *statistics, *options.target, per_tensor)).graph,
        CalibrationDetail::kRanges));
  for (const Recipe& recipe : recipes()) {
    const bool needs_samples = recipe.scheme.checks_itself || recipe.scheme.weights == QuantType::kFloat16;
    // A recipe that does not suit the model fails again, and is reported, when it is asked for.
    if (needs_samples && !recipe.is_mixed_precision) (void)apply_recipe(recipe, graph, options);
  }
  return {};
}

bool is_quantized(const Graph& graph) {
  return has_quantized_activations(graph) ||
         std::ranges::any_of(graph.nodes(), [](const Node& node) { return node.op.is<ops::Dequantize>(); });
}

bool has_quantized_activations(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return node.op.is<ops::Quantize, ops::DynamicQuantize, ops::QuantizedConv, ops::FromFloat8>() ||
           (node.op.is<ops::Dequantize>() && !graph.constant(node.inputs[0]));
  });
}

}  // namespace edgewise
