#pragma once

#include "compiler/graph/graph.h"
#include "engine/ops/convolution.h"

namespace edgewise {

// A computed float32 tensor that has elements.
bool is_activation(const Graph& graph, ValueId value);

bool all_finite(const Tensor& tensor);

// A float32 convolution or dense layer with constant weights and bias. The weights are viewed as a matrix,
// with a row for each output channel and a column for each kernel tap of each input channel in the group.
struct Layer {
  const Node* node;
  ops::ConvGeometry geometry;
  Tensor weights, bias;  // the weights may be float16

  static std::optional<Layer> of(const Graph& graph, const Node& node);

  ValueId input() const { return node->inputs[ops::Conv::kInput]; }
  ValueId output() const { return node->outputs[0]; }
  bool is_dense() const { return weights.shape().size() == 2; }
  bool is_depthwise() const { return geometry.groups > 1 && weights.shape()[1] == 1; }
  int64_t rows() const { return weights.shape()[0]; }
  int64_t columns() const { return weights.elements() / rows(); }
  int64_t taps() const { return columns() / weights.shape()[1]; }
  int64_t channels() const { return weights.shape()[1] * geometry.groups; }
  int64_t group_of(int64_t row) const { return row / (rows() / geometry.groups); }
  int64_t first_channel(int64_t row) const { return group_of(row) * weights.shape()[1]; }

  // The float32 weights after output and input channels are multiplied by these factors. Empty means all 1.
  Tensor scaled_weights(std::span<const float> output_factors, std::span<const float> input_factors) const;
  // Adds a per-channel Mul on the layer's input, unless `factors` is empty.
  Result<ValueId> add_input_mul(Graph& graph, ValueId value, const std::vector<float>& factors) const;
};

// A float32 transposed convolution with constant weights and bias, of a form that has an integer kernel.
bool is_transposed_layer(const Graph& graph, const Node& node);

// In execution order.
std::vector<Layer> layers_of(const Graph& graph);

// By value: whether any operator with multiply-accumulates depends on it.
std::vector<bool> find_values_before_layers(const Graph& graph);

}  // namespace edgewise
