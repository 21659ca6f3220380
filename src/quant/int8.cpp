#include "quant/int8.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/copier.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "quant/calibration.h"
#include "quant/float_recipes.h"
#include "quant/placement.h"
#include "runtime/session.h"

namespace edgewise {
namespace {

// A product of two scales must still be a normal float.
constexpr float kSmallestScale = 1e-18f;
// Half of int32, which leaves the other half to the sum in engines that add the two.
constexpr float kLargestBiasLevel = 0x1p30f;

// The zero point is always 0. A tensor that is never negative is uint8, and so keeps all eight bits.
struct ActivationGrid {
  float scale;
  DType dtype;

  static ActivationGrid covering(const Range& range) {
    const bool is_signed = range.low < 0;
    const float scale = is_signed ? std::max(-range.low, range.high) / 127 : range.high / 255;
    return {scale == 0 ? 1 : std::max(scale, kSmallestScale), is_signed ? DType::kInt8 : DType::kUint8};
  }
};

using ActivationGrids = std::vector<std::optional<ActivationGrid>>;  // by value

// `ranges` are by value.
ActivationGrids grids_covering(const Placement& placement, const std::vector<Range>& ranges) {
  std::vector<Range> shared(ranges.size());
  for (const ValueId value : placement.measured) shared[*placement.leaders[value]].include(ranges[value]);
  ActivationGrids grids;
  for (const std::optional<ValueId>& leader : placement.leaders) {
    grids.push_back(leader ? std::optional(ActivationGrid::covering(shared[*leader])) : std::nullopt);
  }
  return grids;
}

// How far `end` can come towards zero before the activation's result moves to another multiple of `step`.
Result<float> end_of_variation(const Op& activation, float end, float step) {
  constexpr int kSamples = 1024;
  std::vector<float> x;
  for (int i = kSamples; i >= 0; --i) x.push_back(static_cast<float>(i) / kSamples * end);
  const Tensor operands[] = {Tensor::list(x)};
  const std::vector<float> y = EW_TRY(evaluate(activation, operands))[0].to_vector<float>();
  size_t last = 0;
  while (last < kSamples && std::nearbyint(y[last + 1] / step) == std::nearbyint(y[0] / step)) ++last;
  return x[last];
}

Result<ActivationGrids> calibrate_grids(const Graph& graph, Placement placement,
                                        const RecipeOptions& options) {
  if (placement.measured.empty())
    return unsupported("the model has no convolution or dense layer to quantize");
  const std::vector<Range> seen = EW_TRY(measure_ranges(graph, placement.measured, options));
  std::vector<Range> ranges(graph.value_count());
  for (size_t i = 0; i < seen.size(); ++i) ranges[placement.measured[i]] = seen[i];

  // What only an activation reads needs no levels where that is flat.
  const ActivationGrids full = grids_covering(placement, ranges);
  const std::vector<int64_t> uses = count_uses(graph);
  for (const Node& node : graph.nodes()) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    if (!node.op.is<ops::Unary>() || uses[input] != 1 || !full[input] || !full[output]) continue;
    for (float* end : {&ranges[input].low, &ranges[input].high})
      *end = EW_TRY(end_of_variation(node.op, *end, full[output]->scale));
  }

  std::vector<float> steps;
  for (const std::optional<ActivationGrid>& grid : grids_covering(placement, ranges))
    steps.push_back(grid ? grid->scale : 0);
  join_close_grids(placement, steps);
  return grids_covering(placement, ranges);
}

// Quantize and Dequantize with a zero point of 0. A constant's Quantize folds, and leaves its levels.
Result<ValueId> add_round_trip(Graph& graph, ValueId value, const Tensor& scale, DType dtype) {
  const ValueId scales = graph.add_constant(scale),
                zeros = graph.add_constant(Tensor({dtype, scale.shape()}));
  const ValueId levels = EW_TRY(graph.add(ops::Quantize{}, {value, scales, zeros}));
  return graph.add(ops::Dequantize{}, {levels, scales, zeros});
}

// Symmetric, for each output channel, and coarse enough for the channel's bias to fit.
Result<std::vector<float>> weight_scales(const Tensor& weights, const Tensor& bias, float input_scale) {
  const size_t length = weights.elements() / bias.elements();
  std::vector<float> scales;
  for (const float offset : bias.values<float>()) {
    float largest = 0;
    bool is_finite = std::isfinite(offset);
    for (const float weight : weights.values<float>().subspan(scales.size() * length, length)) {
      largest = std::max(largest, std::abs(weight));
      is_finite &= std::isfinite(weight);
    }
    if (!is_finite) return invalid("a weight or a bias is NaN or infinite").hint("export the model again");
    scales.push_back(
        std::max({largest / 127, std::abs(offset) / input_scale / kLargestBiasLevel, kSmallestScale}));
  }
  return scales;
}

// For float weights and their scales, the rounded ones. Layers that shared the first then share the last.
using RoundedWeights = std::map<std::pair<ValueId, std::vector<float>>, ValueId>;

Result<void> quantize_layer(Copier& copier, const Node& node, ValueId input, float input_scale,
                            RoundedWeights& known) {
  const Tensor weights = copier.from().constant(node.inputs[ops::Conv::kWeights])->converted(DType::kFloat32);
  const Tensor& bias = *copier.from().constant(node.inputs[ops::Conv::kBias]);
  std::vector<float> scales =
      EW_TRY(weight_scales(weights, bias, input_scale).within("node '{}'", node.name));
  Shape per_channel(weights.shape().size(), 1);
  per_channel[0] = bias.elements();

  Graph& graph = copier.to();
  const auto [rounded, is_new] = known.try_emplace({node.inputs[ops::Conv::kWeights], scales});
  if (is_new) {
    rounded->second = EW_TRY(
        add_round_trip(graph, graph.add_constant(weights), Tensor::of(per_channel, scales), DType::kInt8));
  }
  ValueIds inputs = {input, rounded->second};
  for (float& scale : scales) scale *= input_scale;
  inputs.push_back(
      EW_TRY(add_round_trip(graph, graph.add_constant(bias), Tensor::list(scales), DType::kInt32)));
  return copier.replace(node, node.op, inputs);
}

}  // namespace

Result<Graph> make_int8_max(const Graph& graph, const RecipeOptions& options) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  const Placement placement = place_quantizers(baseline);
  const ActivationGrids grids = EW_TRY(calibrate_grids(baseline, placement, options));
  Copier copier(baseline);
  // Most nodes read the rounded value. The graph's outputs keep the exact one.
  ValueIds rounded(baseline.value_count(), kNoValue);
  RoundedWeights weights;
  const auto quantize_activation = [&](ValueId value) -> Result<void> {
    if (const std::optional<ActivationGrid>& grid = grids[value]) {
      rounded[value] =
          EW_TRY(add_round_trip(copier.to(), copier(value), Tensor::scalar(grid->scale), grid->dtype));
    }
    return {};
  };
  for (const NamedValue& input : baseline.inputs()) EW_TRY(quantize_activation(input.value));
  for (const Node* node : copier.live_nodes()) {
    ValueIds inputs;
    const bool reads_levels = !placement.reads_exactly[node->outputs[0]];
    for (const ValueId input : node->inputs)
      inputs.push_back(reads_levels && grids[input] ? rounded[input] : copier(input));
    EW_TRY(has_quantizable_weights(baseline, *node)
               ? quantize_layer(copier, *node, inputs[0], grids[node->inputs[0]]->scale, weights)
               : copier.replace(*node, node->op, inputs));
    for (const ValueId output : node->outputs) EW_TRY(quantize_activation(output));
  }
  return pruned(copier.finish());
}

}  // namespace edgewise
