// Decides what is quantized, and with which parameters. assembly.cpp builds the graph.
#include "compiler/quant/quantizer.h"

#include <algorithm>
#include <atomic>

#include "base/thread_pool.h"
#include "compiler/graph/copier.h"
#include "compiler/quant/float_recipes.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// In a shorter row, the scale takes much of the space that int4 saves, and errors do not average out.
constexpr int64_t kShortestFourBitRow = 32;
constexpr int64_t kFewSamples = 16;

// The error names the first node that produced a NaN or an infinity.
Result<void> check_finite(const Graph& graph, const Statistics& statistics, ValueId value) {
  if (statistics.values[value].is_finite()) return {};
  const Node* node = graph.producer(value);
  for (const Node* earlier = node; earlier;) {
    node = earlier;
    const auto input =
        std::ranges::find_if(node->inputs, [&](ValueId v) { return !statistics.values[v].is_finite(); });
    earlier = input == node->inputs.end() ? nullptr : graph.producer(*input);
  }
  return invalid("node '{}' is NaN or infinite on the calibration data", node ? node->name : "")
      .hint("check the weights, the data and its preprocessing");
}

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
  constexpr double kOfTokens = 1000;
  for (const Layer& layer : layers_of(graph)) {
    if (layer.is_dense() && graph.type(layer.input()).rank() > 2)
      weights[layer.input()] = weights[layer.output()] = kOfTokens;
  }
  return weights;
}

// The layers that int4 hurts most are small: the first, the last, and those with short rows. They stay int8
// as long as they total under a tenth of the weights.
std::vector<bool> layers_kept_int8(const std::vector<Layer>& layers) {
  std::vector<size_t> order = {0};
  int64_t allowance = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    allowance += layers[i].weights.elements() / 11;
    if (layers[i].columns() < kShortestFourBitRow) order.push_back(i);
  }
  order.push_back(layers.size() - 1);
  std::vector<bool> is_int8(layers.size());
  for (const size_t i : order) {
    if (is_int8[i] || layers[i].weights.elements() > allowance) continue;
    is_int8[i] = true;
    allowance -= layers[i].weights.elements();
  }
  return is_int8;
}

// On x86 without VNNI, ONNX Runtime sums pairs of uint8 x int8 products in 16 bits, which can saturate, in
// every layer but a plain depthwise one. With an even number of input channels, a pair is one tap of two
// adjacent channels, as in our kernels, and its sum is bounded. With an odd number, as for RGB, pairs span
// taps and bounding them all would cost a bit, so the weights become uint8, which ONNX Runtime widens.
void prevent_saturation(const Layer& layer, const Scheme& scheme, const QuantTarget& target,
                        WeightFormat& format) {
  using PairSums = QuantTarget::PairSums;
  const bool forms_pairs = format.type == QuantType::kInt8 && scheme.activations == QuantType::kInt8 &&
                           !(layer.is_depthwise() && layer.rows() == layer.geometry.groups);
  if (!forms_pairs || target.pair_sums == PairSums::kUnbounded ||
      (target.pair_sums == PairSums::kWithGptq && !scheme.uses_gptq))
    return;
  format.bounds_pair_sums = target.pair_sums == PairSums::kAlways || layer.weights.shape()[1] % 2 == 0;
  format.is_unsigned = !format.bounds_pair_sums;
}

}  // namespace

Result<Quantizer> Quantizer::prepare(const Graph& model, const Scheme& scheme, const RecipeOptions& options) {
  Graph baseline = EW_TRY(float_baseline(model));
  EW_TRY(find_excluded_nodes(model, baseline, options.keep_float, options.keep_float_types));
  if (layers_of(baseline).empty())
    return unsupported("the model has no dense layer or convolution to quantize, other than transposed ones");
  Quantizer quantizer(scheme, options);
  EW_TRY(quantizer.calibrate(std::move(baseline)));
  return quantizer;
}

Result<void> Quantizer::calibrate(Graph baseline) {
  std::vector<std::vector<float>> factors;
  const Statistics* first = nullptr;
  if (!scheme_.is_weights_only() || scheme_.needs_moments()) {
    statistics_ = first = EW_TRY(options_->calibrator->statistics_of(
        baseline, scheme_.needs_moments() ? CalibrationDetail::kMoments : CalibrationDetail::kRanges));
    if (first->samples < kFewSamples)
      notes_.push_back(
          fmt::format("calibration used only {} distinct sample{}, so other inputs may be clipped; use a "
                      "hundred or more",
                      first->samples, first->samples == 1 ? "" : "s"));
    for (const Layer& layer : layers_of(baseline)) EW_TRY(check_finite(baseline, *first, layer.input()));
  }
  if (scheme_.equalizes) {
    Equalized equalized = EW_TRY(equalize(baseline, *first, options_->per_tensor));
    baseline = std::move(equalized.graph);
    factors = std::move(equalized.factors);
    statistics_ = EW_TRY(options_->calibrator->statistics_of(baseline, CalibrationDetail::kRanges));
  }
  graph_ = std::make_shared<const Graph>(std::move(baseline));
  ranges_.resize(graph_->value_count());
  return choose_layers(first, factors);
}

Result<void> Quantizer::choose_layers(const Statistics* moments,
                                      const std::vector<std::vector<float>>& factors) {
  const QuantTarget& target = *options_->target;
  excluded_ = EW_TRY(find_excluded_nodes(graph(), graph(), options_->keep_float, options_->keep_float_types));
  exclude_box_decoding(graph(), excluded_);
  const std::vector<Layer> all = layers_of(graph());
  const std::vector<bool> is_int8 = layers_kept_int8(all);
  std::vector<std::string> all_zero;
  for (size_t i = 0; i < all.size(); ++i) {
    const Layer& layer = all[i];
    WeightFormat format{scheme_.weights};
    if (scheme_.is_weights_only()) {
      if (layer.columns() < kShortestFourBitRow || !(layer.is_dense() || target.has_blocked_convolutions))
        continue;
      format.block = options_->block;
      format.is_asymmetric = scheme_.asymmetry == Scheme::Asymmetry::kAlways;
    } else {
      if (format.type == QuantType::kInt4 && is_int8[i]) format.type = QuantType::kInt8;
      format.per_tensor =
          options_->per_tensor ||
          (layer.is_dense() && graph().type(layer.input()).rank() != 2 && !target.has_matmul_channels);
      prevent_saturation(layer, scheme_, target, format);
      // No range can be chosen for an input that was always zero.
      if (!excluded_[layer.output()] && statistics_->values[layer.input()].bins.empty()) {
        excluded_[layer.output()] = true;
        all_zero.push_back(layer.node->name);
      }
    }
    if (excluded_[layer.output()]) continue;
    layers_.push_back(layer);
    states_.push_back({format, moments ? &moments->layers[i] : nullptr,
                       factors.empty() ? std::vector<float>() : factors[i]});
  }
  const bool is_degenerate =
      statistics_ && std::ranges::all_of(graph().inputs(), [&](const NamedValue& input) {
        return is_activation(graph(), input.value) &&
               statistics_->values[input.value].bins.size() <= (statistics_->samples == 1 ? 1 : 0);
      });
  if (is_degenerate)
    return invalid("the calibration data is all zeros, or all one value")
        .hint("calibrate on real samples")
        .about("calib");
  if (!all_zero.empty())
    notes_.push_back("kept in float, since their calibration inputs were only zeros: " +
                     abbreviated_list(all_zero));
  if (!layers_.empty()) return {};
  return unsupported("no layer is left that this recipe could quantize for {}", target.name)
      .hint("try another recipe or --target, or keep less in float");
}

ActivationFormat Quantizer::activation_format() const {
  return {scheme_.activations,
          scheme_.asymmetry != Scheme::Asymmetry::kNever &&
              options_->target->signedness != QuantTarget::Signedness::kSigned,
          options_->target->signedness};
}

bool Quantizer::has_integer_bias() const {
  return options_->target->has_integer_bias &&
         (scheme_.activations == QuantType::kInt8 || scheme_.activations == QuantType::kInt16);
}

Result<Quantizer::ParamsByValue> Quantizer::choose_params(Placement& placement) {
  const ActivationFormat format = activation_format();
  for (const ValueId value : placement.calibrated) EW_TRY(check_finite(graph(), *statistics_, value));
  const std::vector<double> weights =
      scheme_.equalizes ? clipping_weights(graph()) : std::vector<double>(graph().value_count(), 1);
  ThreadPool(options_->threads).for_each(std::ssize(placement.calibrated), [&](int64_t i, int /*thread*/) {
    const ValueId value = placement.calibrated[i];
    if (!ranges_[value])
      ranges_[value] = choose_range(statistics_->values[value],
                                    {scheme_.ranges, options_->percentile, weights[value]}, format);
  });
  std::vector<Range> ranges(graph().value_count());
  for (const ValueId value : placement.calibrated) ranges[value] = *ranges_[value];
  // The highest scores decide the prediction, and would tie if they were clipped.
  constexpr float kHeadroom = 1.25f;
  for (const ValueId value : placement.quantized_outputs) {
    const Range& seen = statistics_->values[value].range;
    ranges[value] = {seen.low, kHeadroom * seen.high};
  }
  const auto all_params = [&] {
    std::vector<Range> shared(ranges.size());
    for (const ValueId value : placement.calibrated) shared[*placement.roots[value]].include(ranges[value]);
    ParamsByValue params;
    for (const std::optional<ValueId>& root : placement.roots)
      params.push_back(root ? std::optional(format.params_for(shared[*root])) : std::nullopt);
    return params;
  };

  // The input of an activation function needs no range where the function is flat.
  const ParamsByValue full = all_params();
  const std::vector<int64_t> uses = count_uses(graph());
  for (const Node& node : graph().nodes()) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    if (!node.op.is<ops::Unary>() || uses[input] != 1 || !full[input] || !full[output]) continue;
    for (float* end : {&ranges[input].low, &ranges[input].high})
      *end = EW_TRY(end_of_variation(node.op, *end, full[output]->scale));
  }

  merge_close_params(placement, scales_of(all_params()));
  return all_params();
}

Result<Quantizer::Config> Quantizer::configure(std::span<const size_t> float_layers) {
  Config config{.placement = {.reads_float = std::vector(graph().value_count(), true)},
                .params = ParamsByValue(graph().value_count()),
                .is_quantized = std::vector(layers_.size(), true)};
  ExcludedNodes excluded = excluded_;
  for (const size_t layer : float_layers) {
    excluded[layers_[layer].output()] = true;
    config.is_quantized[layer] = false;
  }
  if (scheme_.is_weights_only()) return config;
  // Only int8 has integer kernels for the operators between layers.
  QdqPolicy qdq_policy = options_->target->qdq_policy;
  if (qdq_policy == QdqPolicy::kBetweenLayers && scheme_.activations != QuantType::kInt8)
    qdq_policy = QdqPolicy::kLayerInputs;
  config.placement = place_qdq(graph(), excluded, qdq_policy,
                               [&](ValueId value) { return !is_masked(statistics_->values[value]); });
  config.params = EW_TRY(choose_params(config.placement));
  return config;
}

// A layer is quantized again only if a smaller input scale would now overflow its int32 bias.
void Quantizer::quantize_layers(const Config& config) {
  std::atomic<int64_t> done = 0;
  ThreadPool(options_->threads).for_each(std::ssize(layers_), [&](int64_t i, int /*thread*/) {
    LayerState& state = states_[i];
    std::vector<float> min_scales;
    // A per-tensor scale is not raised for one large bias, which stays in float instead.
    if (config.is_quantized[i] && has_integer_bias() && !state.format.per_tensor) {
      for (const float bias : layers_[i].bias.values<float>())
        min_scales.push_back(std::abs(bias) / config.params[layers_[i].input()]->scale / kMaxQuantizedBias);
    }
    bool fits = state.quantized.has_value();
    for (size_t row = 0; fits && row < min_scales.size(); ++row)
      fits = state.quantized->scales.values<float>()[row] >= min_scales[row];
    if (!config.is_quantized[i] || fits) return;
    state.quantized =
        quantize_weights({layers_[i], state.format, scheme_, state.stats, state.input_factors, min_scales});
    options_->progress("quantizing the weights", ++done, std::ssize(layers_));
  });
}

Result<Variant> Quantizer::build(std::span<const size_t> float_layers) {
  const Config config = EW_TRY(configure(float_layers));
  quantize_layers(config);
  Graph graph = EW_TRY(assemble(config));
  return Variant{std::move(graph), notes_, scheme_.equalizes ? graph_ : nullptr};
}

Result<Graph> Quantizer::isolate(size_t layer) {
  Config config = EW_TRY(configure({}));
  quantize_layers(config);
  const ParamsByValue without = EW_TRY(configure({&layer, 1})).params;
  for (ValueId value = 0; value < without.size(); ++value) {
    if (without[value] && value != layers_[layer].input()) config.params[value].reset();
  }
  config.is_quantized.assign(layers_.size(), false);
  config.is_quantized[layer] = true;
  return assemble(config);
}

}  // namespace edgewise
