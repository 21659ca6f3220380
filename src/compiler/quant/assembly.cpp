// Builds the QDQ graph: a copy of the float graph with a Q/DQ pair on each value that has a scale.
#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "compiler/graph/stored_weights.h"
#include "compiler/quant/quantizer.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// The Quantize of a constant folds away, and leaves the quantized values.
Result<ValueId> add_qdq(Graph& graph, ValueId value, const Tensor& scale, const Tensor& zero_point) {
  const ValueId scales = graph.add_constant(scale), zeros = graph.add_constant(zero_point);
  const ValueId quantized = EW_TRY(graph.add(ops::Quantize{}, {value, scales, zeros}));
  return graph.add(ops::Dequantize{}, {quantized, scales, zeros});
}

Result<ValueId> add_qdq(Graph& graph, ValueId value, const QuantParams& params) {
  if (params.type != QuantType::kFloat8)
    return add_qdq(graph, value, Tensor::scalar(params.scale),
                   Tensor::scalar(params.zero_point).converted(params.dtype));
  const ValueId scale = graph.add_constant(Tensor::scalar(params.scale)),
                bits = EW_TRY(graph.add(ops::ToFloat8{}, {value, scale}));
  return graph.add(ops::FromFloat8{}, {bits, scale});
}

// Layers that shared weights still do, if the weights were quantized identically.
class WeightsAdder {
 public:
  Result<ValueId> add(Graph& graph, const Layer& layer, const WeightFormat& format,
                      const QuantizedWeights& quantized) {
    const auto [entry, is_new] =
        known_.try_emplace({layer.node->inputs[ops::Conv::kWeights], text_of(quantized.scales.bytes()),
                            text_of(quantized.values.bytes())});
    if (!is_new) return entry->second;
    Shape shape = quantized.scales.shape();
    if (format.type == QuantType::kInt8) shape.resize(layer.weights.shape().size(), 1);
    const ValueIds parts = {graph.add_constant(quantized.values),
                            graph.add_constant(quantized.scales.reshaped(shape)),
                            graph.add_constant(quantized.zero_points.reshaped(shape))};
    const StoredWeights stored{format.type == QuantType::kFloat8 ? Packing::kFloat8 : Packing::kFourBits,
                               format.block};
    return entry->second =
               EW_TRY(graph.add(format.type == QuantType::kInt8 ? Op(ops::Dequantize{}) : Op(stored), parts));
  }

 private:
  std::map<std::tuple<ValueId, std::string_view, std::string_view>, ValueId> known_;
};

// An int32 bias, whose scale is the input's scale times the weights'.
Result<ValueId> add_integer_bias(Graph& graph, const QuantizedWeights& quantized, float input_scale) {
  std::vector<float> scales = quantized.scales.to_vector<float>();
  for (float& scale : scales) scale *= input_scale;
  const auto overflows = [&](float bias) { return std::abs(bias) > kMaxQuantizedBias * scales[0]; };
  if (scales.size() == 1 && std::ranges::any_of(quantized.bias.values<float>(), overflows))
    return graph.add_constant(quantized.bias);
  return add_qdq(graph, graph.add_constant(quantized.bias), Tensor::list(scales),
                 Tensor({DType::kInt32, {std::ssize(scales)}}));
}

Result<ValueId> add_quantized_constant(Graph& graph, ValueId value, const ActivationFormat& format) {
  const Tensor* constant = graph.constant(value);
  if (!constant || constant->dtype() != DType::kFloat32) return value;
  Range range;
  for (const float x : constant->values<float>()) range.include({x, x});
  return std::isfinite(range.magnitude()) ? add_qdq(graph, value, format.params_for(range)) : value;
}

}  // namespace

Result<Graph> Quantizer::assemble(const Config& config) const {
  const Placement& placement = config.placement;
  const ParamsByValue& params = config.params;
  Copier copier(graph());
  Graph& to = copier.to();
  ValueIds quantized(graph().value_count(), kNoValue);
  const auto quantize_activation = [&](ValueId value) -> Result<void> {
    if (params[value]) quantized[value] = EW_TRY(add_qdq(to, copier(value), *params[value]));
    return {};
  };
  for (const NamedValue& input : graph().inputs()) EW_TRY(quantize_activation(input.value));
  WeightsAdder weights;
  size_t next = 0;
  for (const Node* node : copier.live_nodes()) {
    ValueIds inputs;
    for (const ValueId input : node->inputs)
      inputs.push_back(params[input] && !placement.reads_float[node->outputs[0]] ? quantized[input]
                                                                                 : copier(input));
    if (next < layers_.size() && layers_[next].node == node && config.is_quantized[next++]) {
      const Layer& layer = layers_[next - 1];
      const LayerState& state = states_[next - 1];
      inputs[ops::Conv::kInput] =
          EW_TRY(layer.add_input_mul(to, inputs[ops::Conv::kInput], state.quantized->input_factors));
      inputs[ops::Conv::kWeights] = EW_TRY(weights.add(to, layer, state.format, *state.quantized));
      inputs[ops::Conv::kBias] =
          has_integer_bias() ? EW_TRY(add_integer_bias(to, *state.quantized, params[layer.input()]->scale))
                             : to.add_constant(state.quantized->bias);
    } else if (placement.quantizes_constants && node->op.is<ops::Binary>() && params[node->outputs[0]] &&
               !excluded_[node->outputs[0]]) {
      for (ValueId& input : inputs) input = EW_TRY(add_quantized_constant(to, input, activation_format()));
    }
    EW_TRY(copier.replace(*node, node->op, inputs));
    for (const ValueId output : node->outputs) EW_TRY(quantize_activation(output));
  }
  // Graph outputs stay in float so that logits do not tie, unless the target needs them quantized.
  for (const ValueId output : placement.quantized_outputs) copier.map(output, quantized[output]);
  return pruned(copier.finish());
}

}  // namespace edgewise
