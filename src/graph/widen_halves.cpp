#include "graph/copier.h"
#include "graph/passes.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"

namespace edgewise {

// Values keep their own type until a node reads them, so an explicit Cast to float16 still rounds.
Result<Graph> widen_halves(const Graph& graph) {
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
    EW_TRY(copier.replace(*node, node->op, inputs));
  }
  for (const NamedValue& output : graph.outputs()) {
    const DType dtype = graph.type(output.value).dtype;
    if (wide.type(copier(output.value)).dtype == dtype) continue;
    copier.map(output.value, EW_TRY(wide.add(ops::Cast{dtype}, {copier(output.value)}, output.name)));
  }
  return copier.finish();
}

}  // namespace edgewise
