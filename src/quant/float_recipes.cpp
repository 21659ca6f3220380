#include "quant/float_recipes.h"

#include <algorithm>
#include <cmath>

#include "graph/copier.h"
#include "graph/halves.h"
#include "graph/passes.h"
#include "ops/elementwise.h"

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

// Copies a graph, with float16 in place of float32.
class Narrower {
 public:
  explicit Narrower(const Graph& graph)
      : copier_(graph), halves_(graph.value_count(), kNoValue), is_exact_(graph.value_count()) {}

  Result<Graph> run() {
    for (const Node* node : copier_.live_nodes()) EW_TRY(visit(*node).within("node '{}'", node->name));
    for (const NamedValue& output : copier_.from().outputs()) {
      const DType dtype = copier_.from().type(output.value).dtype;
      if (copier_.to().type(copier_(output.value)).dtype == dtype) continue;
      copier_.map(output.value, EW_TRY(copier_.to().add(ops::Cast{dtype}, {copier_(output.value)})));
    }
    return copier_.finish();
  }

 private:
  // Arithmetic on what were integers is about indices and counts, which float16 holds only up to 2048.
  bool must_stay_exact(const Node& node) const {
    const Graph& graph = copier_.from();
    if (node.op.is<ops::Cast>())
      return !is_float(graph.type(node.inputs[0]).dtype) || is_exact_[node.inputs[0]];
    return graph.macs(node) == 0 && std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
             return is_exact_[input] || graph.constant(input);
           });
  }

  Result<ValueId> narrowed(ValueId old_value) {
    const ValueId value = copier_(old_value);
    if (copier_.to().type(value).dtype != DType::kFloat32) return value;
    if (halves_[old_value] != kNoValue) return halves_[old_value];
    const Tensor* constant = copier_.to().constant(value);
    if (constant) EW_TRY(check_fits_half(*constant));
    if (constant && constant->elements() == 1) {
      return halves_[old_value] = copier_.to().add_constant(
                 nonzero_half(constant->values<float>()[0]).reshaped(constant->shape()));
    }
    return halves_[old_value] = EW_TRY(copier_.to().add(ops::Cast{DType::kFloat16}, {value}));
  }

  Result<void> visit(const Node& node) {
    if (must_stay_exact(node)) {
      for (const ValueId output : node.outputs) is_exact_[output] = true;
      return copier_.copy(node);
    }
    ValueIds inputs;
    for (const ValueId input : node.inputs) inputs.push_back(EW_TRY(narrowed(input)));
    return copier_.replace(node, node.op, inputs);
  }

  Copier copier_;
  ValueIds halves_;  // by old value
  std::vector<bool> is_exact_;
};

}  // namespace

Result<Graph> make_fp32(const Graph& graph, const RecipeOptions& /*options*/) {
  return simplify(EW_TRY(widen_halves(graph)));
}

Result<Graph> float_baseline(const Graph& graph) {
  if (is_quantized(graph))
    return invalid("the model is quantized already").hint("start from its float version");
  return make_fp32(graph, {});
}

Result<Graph> make_fp16(const Graph& graph, const RecipeOptions& /*options*/) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  return Narrower(baseline).run();
}

}  // namespace edgewise
