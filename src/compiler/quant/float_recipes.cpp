#include "compiler/quant/float_recipes.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"
#include "compiler/quant/excluded_nodes.h"
#include "compiler/quant/output_error.h"
#include "compiler/quant/sensitivity.h"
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

// Coordinates need more than float16's 11 bits, although their error is small beside their size. This
// excludes the arithmetic that makes sampling positions, and that adds a grid or anchors to the last layers'
// outputs.
void exclude_coordinates(const Graph& graph, ExcludedNodes& excluded) {
  constexpr float kSmallestCoordinate = 8;
  const std::vector<bool> is_before_layer = find_values_before_layers(graph);
  std::vector<bool> is_position(graph.value_count()), is_decoded(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool samples = node->op.is<ops::GridSample, ops::RoiAlign>();
    if (!samples && (!is_position[node->outputs[0]] || graph.macs(*node) > 0)) continue;
    excluded[node->outputs[0]] = true;
    for (const ValueId input : std::span(node->inputs).subspan(samples ? 1 : 0)) is_position[input] = true;
  }
  for (const Node& node : graph.nodes()) {
    const auto is_grid = [&](ValueId input) {
      const Tensor* constant = node.op.is<ops::Binary>() ? graph.constant(input) : nullptr;
      return constant && constant->elements() > 1 &&
             std::ranges::max(constant->to_vector<float>()) >= kSmallestCoordinate;
    };
    if (is_before_layer[node.outputs[0]] ||
        std::ranges::none_of(node.inputs, [&](ValueId input) { return is_decoded[input] || is_grid(input); }))
      continue;
    excluded[node.outputs[0]] = is_decoded[node.outputs[0]] = true;
  }
}

// Copies a graph, with float16 in place of float32.
class Fp16Converter {
 public:
  Fp16Converter(const Graph& graph, const ExcludedNodes& excluded)
      : copier_(graph),
        excluded_(excluded),
        fp16_values_(graph.value_count(), kNoValue),
        is_exact_(graph.value_count()) {}

  Result<Graph> run(const ValueIds& probes = {}) {
    for (const Node* node : copier_.live_nodes()) EW_TRY(visit(*node).within("node '{}'", node->name));
    for (const NamedValue& output : copier_.from().outputs())
      copier_.map(output.value, EW_TRY(copier_.in_old_type(output.value)));
    return copier_.finish(probes);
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

// Marks the nodes whose rounding or underflow in float16 spoils the outputs on the calibration samples.
Result<std::vector<bool>> find_sensitive_nodes(const Graph& graph, const ExcludedNodes& excluded,
                                               const RecipeOptions& options) {
  constexpr double kMacBudget = 1e9;  // emulating float16 is slow
  constexpr SensitivityPolicy kPolicy{.good_sqnr = 35, .ruined_sqnr = 22, .max_cost = 0.05};
  const OutputError meter =
      EW_TRY(OutputError::against(graph, options.calibrator->data(), kMacBudget, options.threads));
  const auto noise_in_fp16 = [&](const std::function<bool(size_t)>& is_fp16) -> Result<double> {
    ExcludedNodes in_float32 = excluded;
    for (size_t i = 0; i < graph.nodes().size(); ++i) {
      if (!is_fp16(i)) in_float32[graph.nodes()[i].outputs[0]] = true;
    }
    return meter.noise_of(EW_TRY(Fp16Converter(graph, in_float32).run(meter.probes())),
                          {.emulate_fp16 = true});
  };
  SensitivityProblem problem;
  problem.noise_without = [&](const std::vector<bool>& raised) {
    return noise_in_fp16([&](size_t i) { return !raised[i]; });
  };
  problem.noise_of = [&](size_t first, size_t end) {
    return noise_in_fp16([&](size_t i) { return i >= first && i < end; });
  };
  double macs = 1;
  for (const Node& node : graph.nodes()) macs += problem.costs.emplace_back(graph.macs(node));
  for (double& cost : problem.costs) cost /= macs;
  const double noise = EW_TRY(noise_in_fp16([](size_t) { return true; }));
  return EW_TRY(find_parts_to_raise(problem, kPolicy, noise)).is_raised;
}

// Excludes those nodes, and returns their names. A saved calibration has them in place of the samples.
Result<std::vector<std::string>> exclude_sensitive(const Graph& graph, const RecipeOptions& options,
                                                   ExcludedNodes& excluded) {
  Calibrator& calibrator = *options.calibrator;
  const Graph unchecked = EW_TRY(Fp16Converter(graph, excluded).run());
  std::optional<Calibrator::Decision> is_sensitive = calibrator.decision_on(unchecked);
  if (!is_sensitive && calibrator.data().batches > 0) {
    const std::vector<bool> found = EW_TRY(find_sensitive_nodes(graph, excluded, options));
    calibrator.record_decision(unchecked, is_sensitive.emplace(found.begin(), found.end()));
  }
  std::vector<std::string> names;
  for (size_t i = 0; is_sensitive && i < std::min(is_sensitive->size(), graph.nodes().size()); ++i) {
    if ((*is_sensitive)[i] == 0) continue;
    excluded[graph.nodes()[i].outputs[0]] = true;
    names.push_back(graph.nodes()[i].name);
  }
  return names;
}

}  // namespace

Result<Variant> make_fp32(const Graph& graph) {
  Variant variant{EW_TRY(simplify(EW_TRY(widen_fp16(graph))))};
  if (is_quantized(graph))
    variant.notes.emplace_back(
        "the model is quantized already, so this is the model as given, with its integer layers");
  return variant;
}

Result<Graph> float_baseline(const Graph& graph) {
  if (has_quantized_activations(graph))
    return invalid("the model is quantized already").hint("start from its float version");
  Graph baseline = EW_TRY(make_fp32(graph)).graph;
  if (is_quantized(baseline)) baseline = EW_TRY(simplify(EW_TRY(dequantize_constants(std::move(baseline)))));
  baseline = EW_TRY(pruned(baseline));
  EW_TRY(check_weights(baseline));
  return baseline;
}

Result<Variant> make_fp16(const Graph& graph, const RecipeOptions& options) {
  const Graph baseline = EW_TRY(float_baseline(graph));
  const ExcludedNodes by_user =
      EW_TRY(find_excluded_nodes(graph, baseline, options.keep_float, options.keep_float_types));
  ExcludedNodes excluded(by_user.size());
  const Statistics* statistics =
      options.calibrator ? EW_TRY(options.calibrator->statistics_of(baseline, CalibrationDetail::kRanges))
                         : nullptr;
  const std::vector<std::string> overflowing = exclude_overflows(baseline, statistics, excluded);
  exclude_coordinates(baseline, excluded);
  std::vector<std::string> sensitive;
  if (statistics) sensitive = EW_TRY(exclude_sensitive(baseline, options, excluded));
  // The user's come last, so that a saved calibration's decision holds whatever they are.
  for (size_t i = 0; i < excluded.size(); ++i) excluded[i] = excluded[i] || by_user[i];
  Variant variant{EW_TRY(Fp16Converter(baseline, excluded).run())};
  if (!sensitive.empty())
    variant.notes.push_back("kept in float32, since float16 there spoils the outputs: " +
                            abbreviated_list(sensitive));
  if (!statistics)
    variant.notes.emplace_back("without --calib, the activations were not checked for overflow or underflow");
  if (!overflowing.empty())
    variant.notes.push_back("kept in float32, where float16 lacks the range: " +
                            abbreviated_list(overflowing));
  return variant;
}

}  // namespace edgewise
