// Copies the float graph, with a round trip through levels wherever the blueprint has a grid.
#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "compiler/graph/stored_weights.h"
#include "compiler/quant/quantizer.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// A constant's Quantize folds, and leaves its levels.
Result<ValueId> add_round_trip(Graph& graph, ValueId value, const Tensor& scale, const Tensor& zero_point) {
  const ValueId scales = graph.add_constant(scale), zeros = graph.add_constant(zero_point);
  const ValueId levels = EW_TRY(graph.add(ops::Quantize{}, {value, scales, zeros}));
  return graph.add(ops::Dequantize{}, {levels, scales, zeros});
}

Result<ValueId> add_round_trip(Graph& graph, ValueId value, const ActivationGrid& grid) {
  if (grid.numbers != Numbers::kFloat8)
    return add_round_trip(graph, value, Tensor::scalar(grid.scale),
                          Tensor::scalar(grid.zero_point).converted(grid.dtype));
  const ValueId scale = graph.add_constant(Tensor::scalar(grid.scale)),
                bits = EW_TRY(graph.add(ops::ToFloat8{}, {value, scale}));
  return graph.add(ops::FromFloat8{}, {bits, scale});
}

// Layers that shared their weights still do, where those were rounded alike.
class WeightsAdder {
 public:
  Result<ValueId> add(Graph& graph, const Layer& layer, const WeightFormat& format,
                      const RoundedWeights& rounded) {
    const auto [entry, is_new] =
        known_.try_emplace({layer.node->inputs[ops::Conv::kWeights], text_of(rounded.scales.bytes()),
                            text_of(rounded.levels.bytes())});
    if (!is_new) return entry->second;
    Shape shape = rounded.scales.shape();
    if (format.numbers == Numbers::kInt8) shape.resize(layer.weights.shape().size(), 1);
    const ValueIds parts = {graph.add_constant(rounded.levels),
                            graph.add_constant(rounded.scales.reshaped(shape)),
                            graph.add_constant(rounded.zero_points.reshaped(shape))};
    const StoredWeights stored{format.numbers == Numbers::kFloat8 ? Packing::kFloat8 : Packing::kFourBits,
                               format.block};
    return entry->second = EW_TRY(
               graph.add(format.numbers == Numbers::kInt8 ? Op(ops::Dequantize{}) : Op(stored), parts));
  }

 private:
  std::map<std::tuple<ValueId, std::string_view, std::string_view>, ValueId> known_;
};

// It counts in steps of the input's scale times the weights'.
Result<ValueId> add_integer_bias(Graph& graph, const RoundedWeights& rounded, float input_scale) {
  std::vector<float> scales = rounded.scales.to_vector<float>();
  for (float& scale : scales) scale *= input_scale;
  const auto overflows = [&](float bias) { return std::abs(bias) > kLargestBiasLevel * scales[0]; };
  if (scales.size() == 1 && std::ranges::any_of(rounded.bias.values<float>(), overflows))
    return graph.add_constant(rounded.bias);
  return add_round_trip(graph, graph.add_constant(rounded.bias), Tensor::list(scales),
                        Tensor({DType::kInt32, {std::ssize(scales)}}));
}

Result<ValueId> add_rounded_constant(Graph& graph, ValueId value, const GridFormat& format) {
  const Tensor* constant = graph.constant(value);
  if (!constant || constant->dtype() != DType::kFloat32) return value;
  Range range;
  for (const float x : constant->values<float>()) range.include({x, x});
  return std::isfinite(range.magnitude()) ? add_round_trip(graph, value, format.covering(range)) : value;
}

}  // namespace

Result<Graph> Quantizer::assemble(const Blueprint& blueprint) const {
  const Placement& placement = blueprint.placement;
  const Grids& grids = blueprint.grids;
  Copier copier(graph());
  Graph& to = copier.to();
  ValueIds rounded(graph().value_count(), kNoValue);
  const auto round_activation = [&](ValueId value) -> Result<void> {
    if (grids[value]) rounded[value] = EW_TRY(add_round_trip(to, copier(value), *grids[value]));
    return {};
  };
  for (const NamedValue& input : graph().inputs()) EW_TRY(round_activation(input.value));
  WeightsAdder weights;
  size_t next = 0;
  for (const Node* node : copier.live_nodes()) {
    ValueIds inputs;
    for (const ValueId input : node->inputs)
      inputs.push_back(grids[input] && !placement.reads_exactly[node->outputs[0]] ? rounded[input]
                                                                                  : copier(input));
    if (next < layers_.size() && layers_[next].node == node && blueprint.is_rounded[next++]) {
      const Layer& layer = layers_[next - 1];
      const LayerState& state = states_[next - 1];
      inputs[ops::Conv::kInput] =
          EW_TRY(layer.add_input_gains(to, inputs[ops::Conv::kInput], state.rounded->input_gains));
      inputs[ops::Conv::kWeights] = EW_TRY(weights.add(to, layer, state.format, *state.rounded));
      inputs[ops::Conv::kBias] =
          has_integer_bias() ? EW_TRY(add_integer_bias(to, *state.rounded, grids[layer.input()]->scale))
                             : to.add_constant(state.rounded->bias);
    } else if (placement.rounds_all && node->op.is<ops::Binary>() && grids[node->outputs[0]] &&
               !exempt_[node->outputs[0]]) {
      for (ValueId& input : inputs) input = EW_TRY(add_rounded_constant(to, input, grid_format()));
    }
    EW_TRY(copier.replace(*node, node->op, inputs));
    for (const ValueId output : node->outputs) EW_TRY(round_activation(output));
  }
  // The graph's outputs keep the exact values, so that logits do not tie, unless the target cannot have that.
  for (const ValueId end : placement.ends) copier.map(end, rounded[end]);
  return pruned(copier.finish());
}

}  // namespace edgewise
