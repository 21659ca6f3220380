#include "compiler/quant/float_recipes.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/copier.h"
#include "compiler/graph/fp16.h"
#include "compiler/graph/passes.h"
#include "compiler/quant/exemptions.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

Result<void> check_weights(const Graph& graph) {
  const auto is_finite = [](const Tensor& tensor) {
    return std::ranges::all_of(tensor.to_vector<float>(), [](float x) { return std::isfinite(x); });
  };
  for (const Layer& layer : layers_of(graph)) {
    if (!is_finite(layer.weights) || !is_finite(layer.bias))
      return invalid("node '{}': a weight or a bias is NaN or infinite", layer.node->name)
          .hint("export the model again");
  }
  return {};
}

// Calibration sees only some of what the model will meet.
constexpr float kLargestSafeActivation = Half::kLargest / 2;

bool fits_half(const Tensor& constant) {
  return constant.dtype() != DType::kFloat32 || std::ranges::none_of(constant.values<float>(), [](float x) {
           return std::isfinite(x) && std::abs(x) > Half::kLargest;
         });
}

// Exempts the nodes that hold, read or make a number beyond float16, and returns their names. A number that
// large in the model is likely to make others, so without calibration the exemption follows it to where
// values are bounded.
std::vector<std::string> exempt_overflows(const Graph& graph, const Statistics* statistics,
                                          Exemptions& exempt) {
  std::vector<bool> is_large(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const Tensor* constant = graph.constant(value);
    is_large[value] =
        constant ? !fits_half(*constant)
                 : statistics && !(statistics->values[value].range.magnitude() <= kLargestSafeActivation);
  }
  // Weights that are all this small would lose most of their bits.
  for (const Layer& layer : layers_of(graph)) {
    constexpr float kLeastWeight = 0x1p-18f;
    const std::vector<float> weights = layer.weights.to_vector<float>();
    const float largest = std::max(-std::ranges::min(weights), std::ranges::max(weights));
    if (largest > 0 && largest < kLeastWeight) is_large[layer.output()] = true;
  }
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    const auto has_large = [&](const ValueIds& values) {
      return std::ranges::any_of(values, [&](ValueId value) { return is_large[value]; });
    };
    if (!has_large(node.inputs) && !has_large(node.outputs)) continue;
    exempt[node.outputs[0]] = true;
    names.push_back(node.name);
    if (statistics || node.op.is<ops::Softmax>() || node.op.is<ops::Normalize>()) continue;
    for (const ValueId output : node.outputs) is_large[output] = is_activation(graph, output);
  }
  return names;
}

// Copies a graph, with float16 in place of float32.
class Narrower {
 public:
  Narrower(const Graph& graph, const Exemptions& exempt)
      : copier_(graph),
        exempt_(exempt),
        halves_(graph.value_count(), kNoValue),
        is_exact_(graph.value_count()) {}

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
    if (constant && constant->elements() == 1) {
      return halves_[old_value] = copier_.to().add_constant(
                 nonzero_half(constant->values<float>()[0]).reshaped(constant->shape()));
    }
    return halves_[old_value] = EW_TRY(copier_.to().add(ops::Cast{DType::kFloat16}, {value}));
  }

  Result<ValueId> as_it_was(ValueId old_value) {
    const DType dtype = copier_.from().type(old_value).dtype;
    if (copier_.to().type(copier_(old_value)).dtype == dtype) return copier_(old_value);
    return copier_.to().add(ops::Cast{dtype}, {copier_(old_value)});
  }

  Result<void> visit(const Node& node) {
    if (must_stay_exact(node)) {
      for (const ValueId output : node.outputs) is_exact_[output] = true;
      return copier_.copy(node);
    }
    ValueIds inputs;
    for (const ValueId input : node.inputs)
      inputs.push_back(EW_TRY(exempt_[node.outputs[0]] ? as_it_was(input) : narrowed(input)));
    return copier_.replace(node, node.op, inputs);
  }

  Copier copier_;
  const Exemptions& exempt_;
  ValueIds halves_;  // by old value
  std::vector<bool> is_exact_;
};

}  // namespace

Result<Variant> make_fp32(const Graph& graph) {
  Variant variant{EW_TRY(simplify(EW_TRY(widen_fp16(graph))))};
  if (is_quantized(graph))
    variant.notes.emplace_back(
        "the model is quantized already, so this is the model as given, with its integer layers");
  return variant;
}

Result<Graph> float_baseline(const Graph& graph) {
  if (is_quantized(graph))
    return invalid("the model is quantized already").hint("start from its float version");
  Graph baseline = EW_TRY(pruned(EW_TRY(make_fp32(graph)).graph));
  EW_TRY(check_weights(baseline));
  return baseline;
}

Result<Variant> make_fp16(const Graph& graph, const RecipeOptions& options) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  Exemptions exempt = EW_TRY(exemptions_for(graph, baseline, options.keep_float, options.keep_float_types));
  const Statistics* statistics =
      options.calibrator ? EW_TRY(options.calibrator->statistics_of(baseline, Depth::kRanges)) : nullptr;
  const std::vector<std::string> overflowing = exempt_overflows(baseline, statistics, exempt);
  Variant variant{EW_TRY(Narrower(baseline, exempt).run())};
  if (!statistics)
    variant.notes.emplace_back("without --calib, its activations were not checked for overflow");
  if (!overflowing.empty())
    variant.notes.push_back("kept in float32, where float16 lacks the range: " + some_of(overflowing));
  return variant;
}

}  // namespace edgewise
