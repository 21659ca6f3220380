#pragma once

#include "compiler/graph/graph.h"
#include "engine/ops/convolution.h"

namespace edgewise {

// A computed float32 tensor that has elements.
bool is_activation(const Graph& graph, ValueId value);

// A float32 convolution or dense layer of a computed input, with constant weights and bias. Its weights are a
// matrix with a row for each output, and a column for each tap of each input channel of that output's group.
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

  // A float32 copy, for outputs and input channels that have been multiplied by these. Empty lists are ones.
  Tensor scaled_weights(std::span<const float> output_gains, std::span<const float> input_gains) const;
  // Multiplies each channel of a value that is to be the input. No gains leave it as it is.
  Result<ValueId> add_input_gains(Graph& graph, ValueId value, const std::vector<float>& gains) const;
};

// In the order that they run.
std::vector<Layer> layers_of(const Graph& graph);

}  // namespace edgewise
