#include "quant/float_recipes.h"

#include <cmath>

#include "graph/copier.h"
#include "graph/passes.h"
#include "ops/elementwise.h"
#include "ops/quantization.h"

namespace edgewise {
namespace {

Result<void> check_fits_half(const Tensor& constant) {
  for (const float value : constant.values<float>()) {
    if (std::isfinite(value) && std::abs(value) > Half::kLargest) {
      return unsupported("it holds {}, which is beyond float16", value).hint("use fp32 or an integer recipe");
    }
  }
  return {};
}

Result<ValueId> narrowed(Copier& copier, ValueId value, const Node& reader) {
  if (copier.to().type(copier(value)).dtype != DType::kFloat32) return copier(value);
  if (const Tensor* constant = copier.to().constant(copier(value)))
    EW_TRY(check_fits_half(*constant).within("node '{}'", reader.name));
  copier.map(value, EW_TRY(copier.to().add(ops::Cast{DType::kFloat16}, {copier(value)})));
  return copier(value);
}

}  // namespace

Result<Graph> make_fp32(const Graph& graph, const RecipeOptions& /*options*/) {
  return simplify(EW_TRY(widen_halves(graph)));
}

Result<Graph> float_baseline(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (node.op.is<ops::Dequantize>() || node.op.is<ops::Quantize>()) {
      return invalid("the model is quantized already, at node '{}'", node.name)
          .hint("start from its float version");
    }
  }
  return make_fp32(graph, {});
}

Result<Graph> make_fp16(const Graph& graph, const RecipeOptions& /*options*/) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  Copier copier(baseline);
  for (const Node* node : copier.live_nodes()) {
    ValueIds inputs;
    for (const ValueId input : node->inputs) inputs.push_back(EW_TRY(narrowed(copier, input, *node)));
    EW_TRY(copier.replace(*node, node->op, inputs));
  }
  for (const NamedValue& output : baseline.outputs()) {
    const DType dtype = baseline.type(output.value).dtype;
    if (copier.to().type(copier(output.value)).dtype == dtype) continue;
    copier.map(output.value, EW_TRY(copier.to().add(ops::Cast{dtype}, {copier(output.value)})));
  }
  return copier.finish();
}

}  // namespace edgewise
