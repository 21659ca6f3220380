// Decides what is quantized, and in which format. assembly.cpp builds the graph.
#include "compiler/quant/quantizer.h"

#include <algorithm>
#include <atomic>

#include "base/thread_pool.h"
#include "compiler/quant/equalization/equalize.h"
#include "compiler/quant/float_recipes.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

using Kind = QuantizableOp::Kind;

// In a shorter row, the scale takes much of the space that int4 saves, and errors do not average out.
constexpr int64_t kShortestFourBitRow = 32;
constexpr int64_t kFewSamples = 16;

// The layers that int4 hurts most are small: the first, the last, and those with short rows. They stay int8
// as long as they total under a tenth of the weights.
std::vector<bool> layers_kept_int8(const std::vector<Layer>& layers) {
  if (layers.empty()) return {};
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
  if (find_quantizable_ops(baseline, scheme, *options.target).empty())
    return unsupported(
        "the model has no dense layer, convolution or other weights that this recipe quantizes for {}",
        options.target->name);
  Quantizer quantizer(scheme, options);
  EW_TRY(quantizer.calibrate(std::move(baseline)));
  return quantizer;
}

Result<void> Quantizer::calibrate(Graph baseline) {
  std::vector<std::vector<float>> factors;
  const Statistics* first = nullptr;
  Calibrator* calibrator = options_->calibrator;
  if (has_static_activations() || scheme_.needs_moments()) {
    first = EW_TRY(calibrator->statistics_of(
        baseline, scheme_.needs_moments() ? CalibrationDetail::kMoments : CalibrationDetail::kRanges));
    if (first->samples < kFewSamples)
      notes_.push_back(fmt::format(
          "calibration used only {} distinct sample{}, so other inputs may be clipped; use a hundred or more",
          first->samples, first->samples == 1 ? "" : "s"));
    for (const Layer& layer : layers_of(baseline))
      EW_TRY(check_finite(baseline, first->values, layer.input()));
    const bool is_degenerate = std::ranges::all_of(baseline.inputs(), [&](const NamedValue& input) {
      return is_activation(baseline, input.value) &&
             first->values[input.value].bins.size() <= (first->samples == 1 ? 1 : 0);
    });
    if (is_degenerate)
      return invalid("the calibration data is all zeros, or all one value")
          .hint("calibrate on real samples")
          .about("calib");
    describe_with(*first);
  }
  if (scheme_.equalizes) {
    Equalized equalized = EW_TRY(equalize(baseline, *first, *options_->target, options_->per_tensor));
    baseline = std::move(equalized.graph);
    factors = std::move(equalized.factors);
    if (calibrator->can_describe(baseline)) {
      describe_with(*EW_TRY(calibrator->statistics_of(baseline, CalibrationDetail::kRanges)));
    } else {
      notes_.emplace_back(
          "the saved calibration was made for other options or by another version, so rescaled tensors have "
          "min-max ranges; calibrate again for the best accuracy");
      describe_with({.values = std::move(equalized.estimates)});
    }
  }
  graph_ = std::make_shared<const Graph>(std::move(baseline));
  set_range_method(scheme_.ranges);
  return choose_ops(first, factors);
}

void Quantizer::describe_with(const Statistics& statistics) {
  histograms_ = std::make_shared<const std::vector<Histogram>>(statistics.values);
  batch_widths_.clear();
  for (const ChannelRanges& channels : statistics.channels) batch_widths_.push_back(channels.batch_width);
}

void Quantizer::set_range_method(CalibrationMethod method) {
  scheme_.ranges = method;
  if (has_static_activations()) activations_.emplace(graph(), *histograms_, scheme_, *options_);
}

double Quantizer::gain_of_dynamic(const QuantizableOp& op) const {
  const ValueId input = op.node->inputs[0];
  return input < batch_widths_.size() && batch_widths_[input] > 0
             ? activations_->gain_of_dynamic(input, batch_widths_[input])
             : 0;
}

Result<void> Quantizer::choose_ops(const Statistics* moments,
                                   const std::vector<std::vector<float>>& factors) {
  const QuantTarget& target = *options_->target;
  excluded_ = EW_TRY(find_excluded_nodes(graph(), graph(), options_->keep_float, options_->keep_float_types));
  exclude_box_decoding(graph(), excluded_);
  const std::vector<Layer> layers = layers_of(graph());
  const std::vector<bool> is_int8 = layers_kept_int8(layers);
  std::vector<std::string> all_zero;
  size_t next_layer = 0;
  for (const QuantizableOp& op : find_quantizable_ops(graph(), scheme_, target)) {
    const ValueId output = op.node->outputs[0];
    // No range can be chosen for an input that was always zero.
    if (op.kind <= Kind::kTransposedLayer && has_static_activations() && !excluded_[output] &&
        (*histograms_)[op.node->inputs[0]].bins.empty()) {
      excluded_[output] = true;
      all_zero.push_back(op.node->name);
    }
    BitWidth width = scheme_.activations == QuantType::kInt16 ? BitWidth::k16 : BitWidth::k8;
    LayerState state;
    if (op.kind == Kind::kLayer) {
      const size_t i = next_layer++;
      const Layer& layer = layers[i];
      if (scheme_.is_weights_only() &&
          (layer.columns() < kShortestFourBitRow || !(layer.is_dense() || target.has_blocked_convolutions)))
        continue;
      // One scale for all channels, with no calibration to equalize them by, ruins a depthwise layer.
      if (scheme_.is_dynamic && layer.is_depthwise()) continue;
      if (scheme_.weights == QuantType::kInt4 && (scheme_.is_weights_only() || !is_int8[i]))
        width = BitWidth::k4;
      state = {moments ? &moments->layers[i] : nullptr, factors.empty() ? std::vector<float>() : factors[i]};
    }
    if (excluded_[output] || (op.mixing && excluded_[op.mixing->outputs[0]])) continue;
    ops_.push_back(op);
    default_widths_.push_back(width);
    is_dynamic_.push_back(scheme_.is_dynamic);
    states_.push_back(std::move(state));
  }
  if (!all_zero.empty())
    notes_.push_back("kept in float, since their calibration inputs were only zeros: " +
                     abbreviated_list(all_zero));
  if (!ops_.empty()) return {};
  return unsupported("no layer is left that this recipe could quantize for {}", target.name)
      .hint("try another recipe or --target, or keep less in float");
}

std::optional<WeightFormat> Quantizer::weight_format(const QuantizableOp& op, BitWidth width) const {
  if (is_float(width) || op.kind == Kind::kAttention) return std::nullopt;
  const std::optional<Layer> layer = Layer::of(graph(), *op.node);
  WeightFormat format{.per_tensor = options_->per_tensor};
  if (!layer) return format;
  format.type = width == BitWidth::k4                   ? QuantType::kInt4
                : scheme_.weights == QuantType::kFloat8 ? QuantType::kFloat8
                                                        : QuantType::kInt8;
  if (scheme_.is_weights_only())
    return WeightFormat{format.type, options_->block, false, scheme_.asymmetry == Scheme::Asymmetry::kAlways};
  format.per_tensor |=
      layer->is_dense() && graph().type(layer->input()).rank() != 2 && !options_->target->has_matmul_channels;
  prevent_saturation(*layer, scheme_, *options_->target, format);
  return format;
}

// A MatMul's bias is an Add of its own, which only an engine that quantizes every operator takes as integers.
bool Quantizer::has_integer_bias(size_t op) const {
  const Node& layer = *ops_[op].node;
  const bool is_matmul =
      graph().type(layer.inputs[1]).rank() == 2 && graph().type(layer.inputs[0]).rank() != 2;
  const QuantTarget& target = *options_->target;
  return target.has_integer_bias && has_static_activations() && !is_dynamic_[op] &&
         scheme_.activations != QuantType::kFloat8 &&
         (!is_matmul || target.qdq_policy == QdqPolicy::kEverywhere);
}

Result<Quantizer::Config> Quantizer::configure(const BitWidths& widths) {
  const size_t count = graph().value_count();
  if (!activations_)
    return Config{
        widths, {{.reads_float = std::vector(count, true)}, std::vector<std::optional<QuantParams>>(count)}};
  ExcludedNodes excluded = excluded_;
  std::vector<bool> wide_layers(count), dynamic_layers(count);
  for (size_t i = 0; i < ops_.size(); ++i) {
    const ValueId output = ops_[i].node->outputs[0];
    excluded[output] = is_float(widths[i]);
    dynamic_layers[output] = is_dynamic_[i];
    wide_layers[output] = widths[i] == BitWidth::k16 && default_widths_[i] != BitWidth::k16 && has_int16();
  }
  if (options_->target->qdq_policy == QdqPolicy::kEverywhere && excluded != excluded_)
    exclude_neighbours(graph(), excluded);
  ActivationParams activations = EW_TRY(activations_->choose(excluded, wide_layers, dynamic_layers));
  return Config{widths, std::move(activations)};
}

// A layer is quantized again only if a smaller input scale would now overflow its int32 bias.
void Quantizer::quantize_layers(const Config& config) {
  std::atomic<int64_t> done = 0;
  ThreadPool(options_->threads).for_each(std::ssize(ops_), [&](int64_t i, int /*thread*/) {
    const std::optional<Layer> layer = Layer::of(graph(), *ops_[i].node);
    const std::optional<WeightFormat> format = weight_format(ops_[i], config.widths[i]);
    if (!layer || !format) return;
    std::vector<float> min_scales;
    // A per-tensor scale is not raised for one large bias, which stays in float instead.
    if (has_integer_bias(i) && !format->per_tensor) {
      const QuantParams& input = *config.activations.params[layer->input()];
      // A layer with a 16-bit output widens its input too.
      const float scale = is_widened(config.activations, *layer->node) && input.type == QuantType::kInt8
                              ? input.scale / 257
                              : input.scale;
      for (const float bias : layer->bias.values<float>())
        min_scales.push_back(std::abs(bias) / scale / kMaxQuantizedBias);
    }
    LayerState& state = states_[i];
    const auto known = state.quantized.find(format->type);
    bool fits = known != state.quantized.end();
    for (size_t row = 0; fits && row < min_scales.size(); ++row)
      fits = known->second.scales.values<float>()[row] >= min_scales[row];
    if (fits) return;
    state.quantized[format->type] =
        quantize_weights({*layer, *format, scheme_, state.stats, state.input_factors, min_scales});
    options_->progress("quantizing the weights", ++done, std::ssize(ops_));
  });
}

Result<Variant> Quantizer::build(const BitWidths& widths) {
  Graph graph = EW_TRY(build_probed(widths, {}));
  return Variant{std::move(graph), notes_, scheme_.equalizes ? graph_ : nullptr};
}

Result<Graph> Quantizer::build_probed(const BitWidths& widths, const ValueIds& probes) {
  const Config config = EW_TRY(configure(widths));
  quantize_layers(config);
  return assemble(config, probes);
}

Result<Graph> Quantizer::isolate(const BitWidths& widths, size_t first, size_t end, BitWidth raised_width,
                                 const ValueIds& probes) {
  Config config = EW_TRY(configure(widths));
  quantize_layers(config);
  BitWidths raised = widths;
  std::vector<bool> is_input(graph().value_count());
  for (size_t i = 0; i < ops_.size(); ++i) {
    const bool is_isolated = i >= first && i < end;
    if (is_isolated) raised[i] = std::max(raised[i], raised_width);
    if (is_isolated && ops_[i].kind <= Kind::kTransposedLayer && !is_float(widths[i]))
      is_input[ops_[i].node->inputs[0]] = true;
    if (!is_isolated) config.widths[i] = BitWidth::k32;
  }
  const std::vector<std::optional<QuantParams>> without = EW_TRY(configure(raised)).activations.params;
  for (ValueId value = 0; value < without.size(); ++value) {
    std::optional<QuantParams>& params = config.activations.params[value];
    if (params && without[value] && without[value]->type == params->type && !is_input[value]) params.reset();
  }
  return assemble(config, probes);
}

}  // namespace edgewise
