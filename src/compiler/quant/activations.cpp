#include "compiler/quant/activations.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "compiler/graph/copier.h"
#include "compiler/quant/layers.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// How far the range's `end` can move toward zero before the activation's quantized output changes.
Result<float> end_of_variation(const Op& activation, float end, float scale) {
  constexpr int kSamples = 1024;
  std::vector<float> x;
  for (int i = kSamples; i >= 0; --i) x.push_back(static_cast<float>(i) / kSamples * end);
  const std::vector<float> y = EW_TRY(apply_op(activation, {Tensor::list(x)})).to_vector<float>();
  size_t last = 0;
  while (last < kSamples && std::nearbyint(y[last + 1] / scale) == std::nearbyint(y[0] / scale)) ++last;
  return x[last];
}

// Models mask with minus infinity, or with a number such as -10,000.
bool is_masked(const Histogram& histogram) {
  return !histogram.is_finite() ||
         (histogram.range.low <= -1000 && histogram.range.high < -histogram.range.low / 8);
}

std::vector<float> scales_of(const std::vector<std::optional<QuantParams>>& params) {
  std::vector<float> scales(params.size());
  std::ranges::transform(params, scales.begin(), [](const auto& one) { return one ? one->scale : 0; });
  return scales;
}

// The weight of clipping error in each value's MSE. Rounding errors cancel in later sums, but clipping errors
// share a sign, which matters most before a mean.
std::vector<double> clipping_weights(const Graph& graph) {
  constexpr double kDefault = 4;
  std::vector<double> weights(graph.value_count(), kDefault);
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const auto* pool = node->op.as<ops::Pool>();
    const bool averages = node->op.is<ops::Reduce>() || (pool && pool->kind == ops::PoolKind::kAverage);
    if (!averages && !node->op.is<ops::Binary>()) continue;
    for (const ValueId input : node->inputs) {
      const double shrinking = static_cast<double>(graph.type(input).elements()) /
                               std::max<int64_t>(graph.type(node->outputs[0]).elements(), 1);
      weights[input] = std::max(weights[input], weights[node->outputs[0]] * (averages ? shrinking : 0.5));
    }
  }
  // Transformers carry information about the whole sequence in the outliers of a few tokens.
  constexpr double kOfTokens = 100, kOfAttention = 16;
  for (const Node& node : graph.nodes()) {
    if (node.op.is<ops::MatMul>()) weights[node.inputs[0]] = weights[node.inputs[1]] = kOfAttention;
  }
  for (const Layer& layer : layers_of(graph)) {
    if (layer.is_dense() && graph.type(layer.input()).rank() > 2)
      weights[layer.input()] = weights[layer.output()] = kOfTokens;
  }
  return weights;
}

}  // namespace

bool is_widened(const ActivationParams& activations, const Node& node) {
  const auto is_wide = [&](ValueId value) {
    return activations.params[value] && activations.params[value]->type == QuantType::kInt16;
  };
  return std::ranges::any_of(node.inputs, is_wide) || std::ranges::any_of(node.outputs, is_wide);
}

Result<void> check_finite(const Graph& graph, std::span<const Histogram> histograms, ValueId value) {
  if (histograms[value].is_finite()) return {};
  const Node* node = graph.producer(value);
  for (const Node* earlier = node; earlier;) {
    node = earlier;
    const auto input =
        std::ranges::find_if(node->inputs, [&](ValueId v) { return !histograms[v].is_finite(); });
    earlier = input == node->inputs.end() ? nullptr : graph.producer(*input);
  }
  return invalid("node '{}' is NaN or infinite on the calibration data", node ? node->name : "")
      .hint("check the weights, the data and its preprocessing");
}

ActivationCalibrator::ActivationCalibrator(const Graph& graph, std::span<const Histogram> histograms,
                                           const Scheme& scheme, const RecipeOptions& options)
    : graph_(&graph),
      histograms_(histograms),
      scheme_(scheme),
      options_(&options),
      clipping_weights_(scheme.checks_itself ? clipping_weights(graph)
                                             : std::vector<double>(graph.value_count(), 1)),
      ranges_(graph.value_count()) {}

ActivationFormat ActivationCalibrator::format(QuantType type) const {
  const QuantTarget::Signedness signedness = options_->target->signedness;
  return {type,
          scheme_.asymmetry != Scheme::Asymmetry::kNever && signedness != QuantTarget::Signedness::kSigned,
          signedness};
}

// Only int8 has integer kernels for the operators between layers. The recipes that stand for other tools'
// keep those tools' layout, with a Q/DQ pair straight after each layer.
QdqPolicy ActivationCalibrator::policy() const {
  const QuantTarget& target = *options_->target;
  if (target.qdq_policy != QdqPolicy::kBetweenLayers) return target.qdq_policy;
  if (scheme_.activations != QuantType::kInt8) return QdqPolicy::kLayerInputs;
  return target.has_epilogues && scheme_.checks_itself ? QdqPolicy::kAfterEpilogues
                                                       : QdqPolicy::kBetweenLayers;
}

Range ActivationCalibrator::range_of(ValueId value, const ActivationFormat& format) const {
  return choose_range(histograms_[value],
                      {scheme_.ranges, options_->percentile, clipping_weights_[value], scheme_.checks_itself},
                      format);
}

double ActivationCalibrator::gain_of_dynamic(ValueId value, float batch_width) const {
  const ActivationFormat narrow = format(scheme_.activations);
  const QuantParams fixed = narrow.params_for(range_of(value, narrow));
  const QuantParams dynamic{.scale = batch_width / 255, .covered = histograms_[value].range};
  const std::vector<Histogram::Bin>& bins = histograms_[value].bins;
  return squared_error(bins, fixed, clipping_weights_[value]) / squared_error(bins, dynamic, 1);
}

Result<QuantParams> ActivationCalibrator::params_of(ValueId value, const ActivationFormat& format) const {
  EW_TRY(check_finite(*graph_, histograms_, value));
  return format.params_for(range_of(value, format));
}

// A wide layer's input is wide, and so is all that this is computed from, back to the layers before it.
std::vector<bool> ActivationCalibrator::find_wide_values(const Placement& placement,
                                                         const std::vector<bool>& wide_layers) const {
  std::vector<bool> is_wide(graph_->value_count());
  for (auto node = graph_->nodes().rbegin(); node != graph_->nodes().rend(); ++node) {
    const ValueId output = node->outputs[0];
    const bool is_layer = node->op.is<ops::Conv, ops::ConvTranspose>();
    if (!(is_layer ? wide_layers[output] : is_wide[output])) continue;
    for (const ValueId input : node->inputs) is_wide[input] = true;
  }
  for (const ValueId value : placement.quantized_outputs) is_wide[value] = wide_layers[value];
  for (ValueId value = 0; value < is_wide.size(); ++value) {
    if (is_wide[value] && placement.roots[value]) is_wide[*placement.roots[value]] = true;
  }
  return is_wide;
}

Result<ActivationParams> ActivationCalibrator::choose(const ExcludedNodes& excluded,
                                                      const std::vector<bool>& wide_layers,
                                                      const std::vector<bool>& dynamic_layers) {
  const Graph& graph = *graph_;
  Placement placement = place_qdq(
      graph, excluded, policy(), [&](ValueId value) { return !is_masked(histograms_[value]); },
      dynamic_layers);
  const std::vector<bool> is_wide = find_wide_values(placement, wide_layers);
  const ActivationFormat narrow = format(scheme_.activations), wide = format(QuantType::kInt16);
  for (const ValueId value : placement.calibrated) EW_TRY(check_finite(graph, histograms_, value));
  ThreadPool(options_->threads).for_each(std::ssize(placement.calibrated), [&](int64_t i, int /*thread*/) {
    const ValueId value = placement.calibrated[i];
    if (!ranges_[value]) ranges_[value] = range_of(value, narrow);
  });

  // The highest scores decide the prediction, and would tie if they were clipped. 16 bits have room to spare.
  constexpr float kHeadroom = 1.25f;
  std::vector<Range> ranges(graph.value_count());
  for (const ValueId value : placement.calibrated) {
    const Range& seen = histograms_[value].range;
    ranges[value] = is_wide[*placement.roots[value]] ? Range{kHeadroom * seen.low, kHeadroom * seen.high}
                                                     : *ranges_[value];
  }
  for (const ValueId value : placement.quantized_outputs) {
    const Range& seen = histograms_[value].range;
    ranges[value] = {seen.low, kHeadroom * seen.high};
  }
  const auto all_params = [&] {
    std::vector<Range> shared(ranges.size());
    for (const ValueId value : placement.calibrated) shared[*placement.roots[value]].include(ranges[value]);
    std::vector<std::optional<QuantParams>> params;
    for (const std::optional<ValueId>& root : placement.roots)
      params.push_back(root ? std::optional((is_wide[*root] ? wide : narrow).params_for(shared[*root]))
                            : std::nullopt);
    return params;
  };

  // The input of an activation function needs no range where the function is flat.
  const std::vector<std::optional<QuantParams>> full = all_params();
  const std::vector<int64_t> uses = count_uses(graph);
  for (const Node& node : graph.nodes()) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    if (!node.op.is<ops::Unary>() || uses[input] != 1 || !full[input] || !full[output]) continue;
    for (float* end : {&ranges[input].low, &ranges[input].high})
      *end = EW_TRY(end_of_variation(node.op, *end, full[output]->scale));
  }
  merge_close_params(placement, scales_of(all_params()));
  std::vector<std::optional<QuantParams>> params = all_params();
  return ActivationParams{std::move(placement), std::move(params)};
}

}  // namespace edgewise
