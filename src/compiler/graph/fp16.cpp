#include <algorithm>

#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"
#include "engine/ops/convolution.h"
#include "engine/ops/elementwise.h"

namespace edgewise {
namespace {

Op marked_if_fp16(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Conv>() || graph.type(node.outputs[0]).dtype != DType::kFloat16) return node.op;
  ops::Conv conv = *node.op.as<ops::Conv>();
  conv.in_halves = true;
  return conv;
}

}  // namespace

bool fits_fp16(const Tensor& tensor) {
  if (tensor.dtype() != DType::kFloat32) return false;
  const std::span<const float> values = tensor.values<float>();
  return std::ranges::all_of(values, [](float x) { return static_cast<float>(Half(x)) == x; });
}

// Values keep their own type until a node reads them, so an explicit Cast to float16 still rounds.
Result<Graph> widen_fp16(const Graph& graph) {
  Copier copier(graph);
  Graph& wide = copier.to();
  ValueIds widened(graph.value_count(), kNoValue);
  for (const Node* node : copier.live_nodes()) {
    ValueIds inputs;
    for (const ValueId input : node->inputs) {
      const bool is_weights =
          node->op.is<ops::Conv>() && inputs.size() == ops::Conv::kWeights && graph.constant(input);
      const bool widens = wide.type(copier(input)).dtype == DType::kFloat16 && !is_weights;
      if (widens && widened[input] == kNoValue)
        widened[input] = EW_TRY(wide.add(ops::Cast{DType::kFloat32}, {copier(input)}, node->name));
      inputs.push_back(widens ? widened[input] : copier(input));
    }
    EW_TRY(copier.replace(*node, marked_if_fp16(graph, *node), inputs));
  }
  for (const NamedValue& output : graph.outputs())
    copier.map(output.value, EW_TRY(copier.in_old_type(output.value, output.name)));
  return copier.finish();
}

Result<Graph> store_weights_as_fp16(const Graph& graph) {
  Copier copier(graph);
  ValueIds stored(graph.value_count(), kNoValue);  // so that layers that share weights still do
  for (const Node* node : copier.live_nodes()) {
    ValueIds inputs = copier(node->inputs);
    if (node->op.is<ops::Conv>() && graph.constant(node->inputs[ops::Conv::kWeights])) {
      const ValueId old_weights = node->inputs[ops::Conv::kWeights];
      const Tensor& weights = *graph.constant(old_weights);
      if (stored[old_weights] == kNoValue) {
        stored[old_weights] = fits_fp16(weights)
                                  ? copier.to().add_constant(weights.converted(DType::kFloat16))
                                  : copier(old_weights);
      }
      inputs[ops::Conv::kWeights] = stored[old_weights];
    }
    EW_TRY(copier.replace(*node, node->op, inputs));
  }
  return copier.finish();
}

}  // namespace edgewise
