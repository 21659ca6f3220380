// Builds small graphs with seeded weights, and runs them one operator at a time on the scalar kernels.
#pragma once

#include <cmath>

#include "compiler/graph/passes.h"
#include "engine/ops/all.h"
#include "engine/runtime/session.h"
#include "support/guarded.h"
#include "support/results.h"

namespace edgewise::testing {

using Floats = std::vector<float>;

// The elements of all outputs, in turn.
inline Floats run_graph(const Graph& model, const std::vector<Tensor>& inputs) {
  const Graph graph = must(to_channels_last(model));  // the only layout that has kernels
  std::vector<Tensor> values(graph.value_count());
  const auto value_of = [&](ValueId id) { return graph.constant(id) ? *graph.constant(id) : values[id]; };
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i].value] = inputs[i];
  for (const Node& node : graph.nodes()) {
    std::vector<Tensor> operands;
    for (const ValueId input : node.inputs) operands.push_back(value_of(input));
    values[node.outputs[0]] = must(apply_op(node.op, operands));
  }
  Floats all;
  for (const NamedValue& output : graph.outputs()) {
    for (const float x : value_of(output.value).to_vector<float>()) all.push_back(x);
  }
  return all;
}

// "Conv Unary"
inline std::string operators_of(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes()) names.append(names.empty() ? "" : " ").append(node.op.name());
  return names;
}

// The signal-to-quantization-noise ratio, in dB.
inline double sqnr(const Floats& reference, const Floats& actual) {
  double signal = 0, noise = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    signal += std::pow(reference[i], 2);
    noise += std::pow(reference[i] - actual.at(i), 2);
  }
  return 10 * std::log10(signal / noise);
}

class GraphTest : public ::testing::Test {
 protected:
  Tensor random(const Shape& shape, float low = -1, float high = 1) {
    Floats values(product(shape));
    for (float& value : values) value = dice.real(low, high);
    return Tensor::of(shape, values);
  }
  std::vector<Tensor> random_inputs() {
    std::vector<Tensor> inputs;
    for (const NamedValue& port : graph.inputs()) inputs.push_back(random(graph.shape(port.value), -3, 3));
    return inputs;
  }

  ValueId input(const Shape& shape) {
    return must(graph.add_input(fmt::format("x{}", graph.inputs().size()), {DType::kFloat32, shape}));
  }
  void output(ValueId value) { graph.add_output(fmt::format("y{}", graph.outputs().size()), value); }
  ValueId constant(const Shape& shape, float low = -1, float high = 1) {
    return graph.add_constant(random(shape, low, high));
  }
  ValueId number(float value) { return graph.add_constant(Tensor::scalar(value)); }

  ValueId node(const Op& op, const ValueIds& inputs, const std::string& name = "") {
    return must(graph.add(op, inputs, name));
  }
  ValueId add(ValueId a, ValueId b) { return node(ops::Binary{ops::BinaryKind::kAdd}, {a, b}); }
  ValueId mul(ValueId a, ValueId b) { return node(ops::Binary{ops::BinaryKind::kMul}, {a, b}); }
  ValueId div(ValueId a, ValueId b) { return node(ops::Binary{ops::BinaryKind::kDiv}, {a, b}); }
  ValueId unary(ops::UnaryKind kind, ValueId x) { return node(ops::Unary{kind}, {x}); }
  ValueId relu(ValueId x) { return node(ops::Unary::clamping({.low = 0}), {x}); }
  // A 3x3 convolution of an NCHW tensor.
  ValueId conv(ValueId x, int64_t outputs, int64_t pad = 0) {
    const ops::WindowAxis slide{3, 1, 1, pad, pad};
    return node(ops::Conv{{{slide, slide}}},
                {x, constant({outputs, graph.shape(x)[1], 3, 3}), constant({outputs})});
  }
  ValueId dense(ValueId x, int64_t outputs, const std::string& name = "") {
    return node(ops::Conv{}, {x, constant({outputs, graph.shape(x).back()}), constant({outputs})}, name);
  }

  Dice dice{1};
  Graph graph;
};

}  // namespace edgewise::testing
