#include "compiler/quant/layers.h"

#include <algorithm>
#include <cmath>

#include "engine/ops/conv_transpose.h"
#include "engine/ops/elementwise.h"

namespace edgewise {

bool is_activation(const Graph& graph, ValueId value) {
  return !graph.constant(value) && graph.type(value).dtype == DType::kFloat32 &&
         graph.type(value).elements() > 0;
}

bool all_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.to_vector<float>(), [](float x) { return std::isfinite(x); });
}

std::optional<Layer> Layer::of(const Graph& graph, const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || !is_activation(graph, node.inputs[ops::Conv::kInput]) ||
      !is_activation(graph, node.outputs[0]))
    return std::nullopt;
  const Tensor *weights = graph.constant(node.inputs[ops::Conv::kWeights]),
               *bias = graph.constant(node.inputs[ops::Conv::kBias]);
  return weights && bias ? std::optional(Layer{&node, conv->geometry, *weights, *bias}) : std::nullopt;
}

Tensor Layer::scaled_weights(std::span<const float> output_factors,
                             std::span<const float> input_factors) const {
  Tensor scaled = Tensor::of(weights.shape(), weights.to_vector<float>());
  float* weight = scaled.values<float>().data();
  for (int64_t row = 0, length = taps(); row < rows(); ++row) {
    for (int64_t c = first_channel(row), end = c + weights.shape()[1]; c < end; ++c) {
      const float factor =
          (output_factors.empty() ? 1 : output_factors[row]) / (input_factors.empty() ? 1 : input_factors[c]);
      for (int64_t tap = 0; tap < length; ++tap) *weight++ *= factor;
    }
  }
  return scaled;
}

Result<ValueId> Layer::add_input_mul(Graph& graph, ValueId value, const std::vector<float>& factors) const {
  if (factors.empty()) return value;
  const Shape shape = is_dense() ? Shape{channels()} : Shape{channels(), 1, 1};
  return graph.add(ops::Binary{ops::BinaryKind::kMul},
                   {value, graph.add_constant(Tensor::of(shape, factors))});
}

bool is_transposed_layer(const Graph& graph, const Node& node) {
  const auto* op = node.op.as<ops::ConvTranspose>();
  return op && op->suits_phases() && is_activation(graph, node.inputs[0]) && graph.constant(node.inputs[1]) &&
         graph.constant(node.inputs[2]);
}

std::vector<bool> find_values_before_layers(const Graph& graph) {
  std::vector<bool> is_before(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (graph.macs(*node) == 0 &&
        std::ranges::none_of(node->outputs, [&](ValueId output) { return is_before[output]; }))
      continue;
    for (const ValueId input : node->inputs) is_before[input] = true;
  }
  return is_before;
}

std::vector<Layer> layers_of(const Graph& graph) {
  std::vector<Layer> layers;
  for (const Node& node : graph.nodes()) {
    if (const std::optional<Layer> layer = Layer::of(graph, node)) layers.push_back(*layer);
  }
  return layers;
}

}  // namespace edgewise
