#include "compiler/quant/epilogues.h"

#include <algorithm>

#include "compiler/quant/layers.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

bool is_product(const Node& node) {
  const auto* binary = node.op.as<ops::Binary>();
  return binary && binary->kind == ops::BinaryKind::kMul && binary->clamp.is_open();
}

// As after a 1-D convolution.
bool drops_last_axis(const Graph& graph, const Node& node) {
  Shape shape = graph.shape(node.outputs[0]);
  shape.push_back(1);
  return node.op.is<ops::Reshape>() && shape.size() == 4 && shape == graph.shape(node.inputs[0]);
}

}  // namespace

bool is_global_average(const Graph& graph, const Node& node) {
  const auto* reduce = node.op.as<ops::Reduce>();
  const auto* pool = node.op.as<ops::Pool>();
  if (!(reduce && reduce->kind == ops::ReduceKind::kMean) && !(pool && pool->kind == ops::PoolKind::kAverage))
    return false;
  const Shape& input = graph.shape(node.inputs[0]);
  return input.size() == 4 && graph.shape(node.outputs[0]) == Shape{input[0], input[1], 1, 1};
}

std::optional<size_t> gate_input(const Graph& graph, const Node& node) {
  if (!is_product(node) || !is_activation(graph, node.inputs[0]) || !is_activation(graph, node.inputs[1]))
    return std::nullopt;
  const TensorType& result = graph.type(node.outputs[0]);
  for (const size_t side : {0, 1}) {
    if (graph.type(node.inputs[1 - side]) == result &&
        graph.type(node.inputs[side]).elements() < result.elements())
      return side;
  }
  return std::nullopt;
}

std::optional<size_t> scaled_input(const Graph& graph, const Node& node) {
  if (!is_product(node)) return std::nullopt;
  const size_t side = graph.constant(node.inputs[0]) ? 1 : 0;
  const Tensor* factors = graph.constant(node.inputs[1 - side]);
  const bool scales = factors && graph.type(node.inputs[side]) == graph.type(node.outputs[0]) &&
                      std::ranges::count_if(factors->shape(), [](int64_t size) { return size > 1; }) <= 1 &&
                      std::ranges::all_of(factors->to_vector<float>(), [](float x) { return x > 0; });
  return scales ? std::optional(side) : std::nullopt;
}

Epilogues::Epilogues(const Graph& graph, const ExcludedNodes& excluded) : stages_(graph.value_count()) {
  const std::vector<int64_t> uses = count_uses(graph);
  for (const Node& node : graph.nodes()) {
    const ValueId output = node.outputs[0];
    if (excluded[output] || !is_activation(graph, output)) continue;
    if (Layer::of(graph, node))
      stages_[output] = {.is_open = true, .has_activation = !node.op.as<ops::Conv>()->clamp.is_open()};
    if (is_global_average(graph, node)) stages_[output] = {.is_open = true, .has_scale = true};
    for (size_t i = 0; i < node.inputs.size() && !stages_[output].is_open; ++i) {
      const ValueId input = node.inputs[i];
      if (stages_[input].is_open && uses[input] == 1)
        stages_[output] = continued(graph, node, i, stages_[input]).value_or(Stage{});
    }
  }
}

std::optional<Epilogues::Stage> Epilogues::continued(const Graph& graph, const Node& node, size_t input,
                                                     Stage stage) {
  stage.previous = node.inputs[input];
  if (drops_last_axis(graph, node)) return stage;
  if (scaled_input(graph, node) == input) {
    stage.has_scale = true;
    return stage;
  }
  if (stage.has_scale) return std::nullopt;
  if (const auto* unary = node.op.as<ops::Unary>();
      unary && !stage.has_activation && ops::Epilogue::supports(unary->kind)) {
    stage.has_activation = true;
    return stage;
  }
  const auto* add = node.op.as<ops::Binary>();
  if (!add || add->kind != ops::BinaryKind::kAdd || stage.has_residual ||
      !is_activation(graph, node.inputs[1 - input]) ||
      graph.type(node.inputs[0]) != graph.type(node.inputs[1]))
    return std::nullopt;
  if (stage.has_activation && !add->clamp.is_open() && add->clamp != ops::Clamp{.low = 0})
    return std::nullopt;
  stage.has_residual = true;
  stage.has_activation |= !add->clamp.is_open();
  return stage;
}

}  // namespace edgewise
