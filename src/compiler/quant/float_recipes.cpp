#include "compiler/quant/float_recipes.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"
#include "compiler/quant/excluded_nodes.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

Result<void> check_weights(const Graph& graph) {
  for (const Layer& layer : layers_of(graph)) {
    if (!all_finite(layer.weights) || !all_finite(layer.bias))
      return invalid("node '{}': a weight or a bias is NaN or infinite", layer.node->name)
          .hint("export the model again");
  }
  return {};
}

// A margin, since calibration sees only some of the inputs that the model will meet.
constexpr float kLargestSafeActivation = Half::kLargest / 2;

bool in_fp16_range(const Tensor& constant) {
  return constant.dtype() != DType::kFloat32 || std::ranges::none_of(constant.values<float>(), [](float x) {
           return std::isfinite(x) && std::abs(x) > Half::kLargest;
         });
}

// Excludes the nodes that read or produce a value outside fp16's range, and returns their names. Without
// calibration, a large value is assumed to propagate until a softmax or a normalization bounds it.
std::vector<std::string> exclude_overflows(const Graph& graph, const Statistics* statistics,
                                           ExcludedNodes& excluded) {
  std::vector<bool> is_large(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const Tensor* constant = graph.constant(value);
    is_large[value] =
        constant ? !in_fp16_range(*constant)
                 : statistics && !(statistics->values[value].range.magnitude() <= kLargestSafeActivation);
  }
  // Weights that are all this small would lose most of their bits.
  for (const Layer& layer : layers_of(graph)) {
    constexpr float kMinWeight = 0x1p-18f;
    const std::vector<float> weights = layer.weights.to_vector<float>();
    const float largest = std::max(-std::ranges::min(weights), std::ranges::max(weights));
    if (largest > 0 && largest < kMinWeight) is_large[layer.output()] = true;
  }
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    const auto has_large = [&](const ValueIds& values) {
      return std::ranges::any_of(values, [&](ValueId value) { return is_large[value]; });
    };
    if (!has_large(node.inputs) && !has_large(node.outputs)) continue;
    excluded[node.outputs[0]] = true;
    names.push_back(node.name);
    if (statistics || node.op.is<ops::Softmax>() || node.op.is<ops::Normalize>()) continue;
    for (const ValueId output : node.outputs) is_large[output] = is_activation(graph, output);
  }
  return names;
}

// Copies a graph, with float16 in place of float32.
class Fp16Converter {
 public:
  Fp16Converter(const Graph& graph, const ExcludedNodes& excluded)
      : copier_(graph),
        excluded_(excluded),
        fp16_values_(graph.value_count(), kNoValue),
        is_exact_(graph.value_count()) {}

  Result<Graph> run() {
    for (const Node* node : copier_.live_nodes()) EW_TRY(visit(*node).within("node '{}'", node->name));
    for (const NamedValue& output : copier_.from().outputs())
      copier_.map(output.value, EW_TRY(copier_.in_old_type(output.value)));
    return copier_.finish();
  }

 private:
  // Floats cast from integers are indices or counts, which fp16 holds exactly only up to 2048.
  bool must_stay_exact(const Node& node) const {
    const Graph& graph = copier_.from();
    if (node.op.is<ops::Cast>())
      return !is_float(graph.type(node.inputs[0]).dtype) || is_exact_[node.inputs[0]];
    return graph.macs(node) == 0 && std::ranges::all_of(node.inputs, [&](ValueId input) {
             return is_exact_[input] || graph.constant(input);
           });
  }

  Result<ValueId> in_fp16(ValueId old_value) {
    const ValueId value = copier_(old_value);
    if (copier_.to().type(value).dtype != DType::kFloat32) return value;
    if (fp16_values_[old_value] != kNoValue) return fp16_values_[old_value];
    const Tensor* constant = copier_.to().constant(value);
    if (constant && constant->elements() == 1) {
      return fp16_values_[old_value] = copier_.to().add_constant(
                 nonzero_fp16(constant->values<float>()[0]).reshaped(constant->shape()));
    }
    return fp16_values_[old_value] = EW_TRY(copier_.to().add(ops::Cast{DType::kFloat16}, {value}));
  }

  Result<void> visit(const Node& node) {
    if (must_stay_exact(node)) {
      for (const ValueId output : node.outputs) is_exact_[output] = true;
      return copier_.copy(node);
    }
    ValueIds inputs;
    for (const ValueId input : node.inputs)
      inputs.push_back(EW_TRY(excluded_[node.outputs[0]] ? copier_.in_old_type(input) : in_fp16(input)));
    return copier_.replace(node, node.op, inputs);
  }

  Copier copier_;
  const ExcludedNodes& excluded_;
  ValueIds fp16_values_;  // by old value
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
  ExcludedNodes excluded =
      EW_TRY(find_excluded_nodes(graph, baseline, options.keep_float, options.keep_float_types));
  const Statistics* statistics =
      options.calibrator ? EW_TRY(options.calibrator->statistics_of(baseline, CalibrationDetail::kRanges))
                         : nullptr;
  const std::vector<std::string> overflowing = exclude_overflows(baseline, statistics, excluded);
  Variant variant{EW_TRY(Fp16Converter(baseline, excluded).run())};
  if (!statistics)
    variant.notes.emplace_back("without --calib, the activations were not checked for overflow");
  if (!overflowing.empty())
    variant.notes.push_back("kept in float32, where float16 lacks the range: " +
                            abbreviated_list(overflowing));
  return variant;
}

}  // namespace edgewise
