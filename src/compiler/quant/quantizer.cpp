// Decides what is rounded, and to which grids. assembly.cpp builds the graph.
#include "compiler/quant/quantizer.h"

#include <algorithm>
#include <atomic>

#include "base/thread_pool.h"
#include "compiler/graph/copier.h"
#include "compiler/quant/float_recipes.h"
#include "engine/ops/all.h"
#include "engine/runtime/session.h"

namespace edgewise {
namespace {

// In a shorter row, a scale takes much of the room that four bits save, and there are few weights to share
// the error.
constexpr int64_t kShortestFourBitRow = 32;
constexpr int64_t kFewSamples = 16;

// It names the node where that began.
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

// How far `end` can come towards zero before the activation's result moves to another multiple of `step`.
Result<float> end_of_variation(const Op& activation, float end, float step) {
  constexpr int kSamples = 1024;
  std::vector<float> x;
  for (int i = kSamples; i >= 0; --i) x.push_back(static_cast<float>(i) / kSamples * end);
  const Tensor operands[] = {Tensor::list(x)};
  const std::vector<float> y = EW_TRY(evaluate(activation, operands))[0].to_vector<float>();
  size_t last = 0;
  while (last < kSamples && std::nearbyint(y[last + 1] / step) == std::nearbyint(y[0] / step)) ++last;
  return x[last];
}

// Models mask with minus infinity, or with a number such as -10,000.
bool is_masked(const Histogram& histogram) {
  return !histogram.is_finite() ||
         (histogram.range.low <= -1000 && histogram.range.high < -histogram.range.low / 8);
}

std::vector<float> steps_of(const std::vector<std::optional<ActivationGrid>>& grids) {
  std::vector<float> steps(grids.size());
  std::ranges::transform(grids, steps.begin(), [](const auto& grid) { return grid ? grid->scale : 0; });
  return steps;
}

// Errors of rounding cancel in the sums that follow, and those of clipping all pull one way. That is truest
// before a mean.
std::vector<double> clipping_weights(const Graph& graph) {
  constexpr double kUsual = 4;
  std::vector<double> weights(graph.value_count(), kUsual);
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
  // A transformer keeps what it knows of a whole sequence in the outliers of a few tokens.
  constexpr double kOfTokens = 1000;
  for (const Layer& layer : layers_of(graph)) {
    if (layer.is_dense() && graph.type(layer.input()).rank() > 2)
      weights[layer.input()] = weights[layer.output()] = kOfTokens;
  }
  return weights;
}

// The layers that four bits hurt most are small: those with short rows, the first, and the last. They keep
// eight for as long as they are under a tenth of the weights.
std::vector<bool> layers_worth_eight_bits(const std::vector<Layer>& layers) {
  std::vector<size_t> order = {0};
  int64_t allowance = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    allowance += layers[i].weights.elements() / 11;
    if (layers[i].columns() < kShortestFourBitRow) order.push_back(i);
  }
  order.push_back(layers.size() - 1);
  std::vector<bool> is_wide(layers.size());
  for (const size_t i : order) {
    if (is_wide[i] || layers[i].weights.elements() > allowance) continue;
    is_wide[i] = true;
    allowance -= layers[i].weights.elements();
  }
  return is_wide;
}

// On x86 without VNNI, ONNX Runtime adds the products of uint8 inputs and int8 weights two at a time in 16
// bits, in every layer but one whose groups each have one input and one output. With an even number of
// inputs, a pair is one tap of two neighbouring channels, as in our own kernels. With an odd number, as in an
// RGB image, pairs reach across taps, and bounding any two weights would cost a bit. uint8 weights cost none,
// and it widens those.
void prevent_saturation(const Layer& layer, const Scheme& scheme, const QuantTarget& target,
                        WeightFormat& format) {
  using Pairs = QuantTarget::Pairs;
  const bool forms_pairs = format.numbers == Numbers::kInt8 && scheme.activations == Numbers::kInt8 &&
                           !(layer.is_depthwise() && layer.rows() == layer.geometry.groups);
  if (!forms_pairs || target.pairs == Pairs::kFree ||
      (target.pairs == Pairs::kWhereCompensated && !scheme.compensates))
    return;
  format.has_small_pairs = target.pairs == Pairs::kAlways || layer.weights.shape()[1] % 2 == 0;
  format.is_unsigned = !format.has_small_pairs;
}

}  // namespace

Result<Quantizer> Quantizer::prepare(const Graph& model, const Scheme& scheme, const RecipeOptions& options) {
  Graph baseline = EW_TRY(float_baseline(model));
  EW_TRY(exemptions_for(model, baseline, options.keep_float, options.keep_float_types));
  if (layers_of(baseline).empty())
    return unsupported("the model has no dense layer or convolution to quantize, other than transposed ones");
  Quantizer quantizer(scheme, options);
  EW_TRY(quantizer.calibrate(std::move(baseline)));
  return quantizer;
}

Result<void> Quantizer::calibrate(Graph baseline) {
  std::vector<std::vector<float>> gains;
  const Statistics* first = nullptr;
  if (!scheme_.is_weights_only() || scheme_.needs_moments()) {
    statistics_ = first = EW_TRY(options_->calibrator->statistics_of(
        baseline, scheme_.needs_moments() ? Depth::kMoments : Depth::kRanges));
    if (first->samples < kFewSamples)
      notes_.push_back(
          fmt::format("it was calibrated on only {} distinct sample{}, so other inputs may be clipped; use a "
                      "hundred or more",
                      first->samples, first->samples == 1 ? "" : "s"));
    for (const Layer& layer : layers_of(baseline)) EW_TRY(check_finite(baseline, *first, layer.input()));
  }
  if (scheme_.equalizes) {
    Equalized equalized = EW_TRY(equalize(baseline, *first, options_->per_tensor));
    baseline = std::move(equalized.graph);
    gains = std::move(equalized.gains);
    statistics_ = EW_TRY(options_->calibrator->statistics_of(baseline, Depth::kRanges));
  }
  graph_ = std::make_shared<const Graph>(std::move(baseline));
  ranges_.resize(graph_->value_count());
  return choose_layers(first, gains);
}

Result<void> Quantizer::choose_layers(const Statistics* moments,
                                      const std::vector<std::vector<float>>& gains) {
  const QuantTarget& target = *options_->target;
  exempt_ = EW_TRY(exemptions_for(graph(), graph(), options_->keep_float, options_->keep_float_types));
  exempt_decoding_tails(graph(), exempt_);
  const std::vector<Layer> all = layers_of(graph());
  const std::vector<bool> is_wide = layers_worth_eight_bits(all);
  std::vector<std::string> silent;
  for (size_t i = 0; i < all.size(); ++i) {
    const Layer& layer = all[i];
    WeightFormat format{scheme_.weights};
    if (scheme_.is_weights_only()) {
      if (layer.columns() < kShortestFourBitRow || !(layer.is_dense() || target.has_blocked_convolutions))
        continue;
      format.block = options_->block;
      format.has_offsets = scheme_.offsets == Scheme::Offsets::kAlways;
    } else {
      if (format.numbers == Numbers::kInt4 && is_wide[i]) format.numbers = Numbers::kInt8;
      format.per_tensor =
          options_->per_tensor ||
          (layer.is_dense() && graph().type(layer.input()).rank() != 2 && !target.has_matmul_channels);
      prevent_saturation(layer, scheme_, target, format);
      // No range suits an input that was only ever zero.
      if (!exempt_[layer.output()] && statistics_->values[layer.input()].bins.empty()) {
        exempt_[layer.output()] = true;
        silent.push_back(layer.node->name);
      }
    }
    if (exempt_[layer.output()]) continue;
    layers_.push_back(layer);
    states_.push_back(
        {format, moments ? &moments->layers[i] : nullptr, gains.empty() ? std::vector<float>() : gains[i]});
  }
  const bool saw_nothing =
      statistics_ && std::ranges::all_of(graph().inputs(), [&](const NamedValue& input) {
        return is_activation(graph(), input.value) &&
               statistics_->values[input.value].bins.size() <= (statistics_->samples == 1 ? 1 : 0);
      });
  if (saw_nothing)
    return invalid("the calibration data is all zeros, or all one value").hint("calibrate on real samples");
  if (!silent.empty())
    notes_.push_back("kept in float, since calibration gave them only zeros: " + some_of(silent));
  if (!layers_.empty()) return {};
  return unsupported("no layer is left that this recipe could quantize for {}", target.name)
      .hint("try another recipe or --target, or keep less in float");
}

GridFormat Quantizer::grid_format() const {
  return {
      scheme_.activations,
      scheme_.offsets != Scheme::Offsets::kNever && options_->target->levels != QuantTarget::Levels::kSigned,
      options_->target->levels};
}

bool Quantizer::has_integer_bias() const {
  return options_->target->has_integer_bias &&
         (scheme_.activations == Numbers::kInt8 || scheme_.activations == Numbers::kInt16);
}

Result<Quantizer::Grids> Quantizer::grids_for(Placement& placement) {
  const GridFormat format = grid_format();
  for (const ValueId value : placement.measured) EW_TRY(check_finite(graph(), *statistics_, value));
  const std::vector<double> weights =
      scheme_.equalizes ? clipping_weights(graph()) : std::vector<double>(graph().value_count(), 1);
  ThreadPool(options_->threads).for_each(std::ssize(placement.measured), [&](int64_t i, int /*thread*/) {
    const ValueId value = placement.measured[i];
    if (!ranges_[value])
      ranges_[value] = choose_range(statistics_->values[value],
                                    {scheme_.ranges, options_->percentile, weights[value]}, format);
  });
  std::vector<Range> ranges(graph().value_count());
  for (const ValueId value : placement.measured) ranges[value] = *ranges_[value];
  // The highest scores decide the answer, and would tie if they were clipped.
  constexpr float kHeadroom = 1.25f;
  for (const ValueId value : placement.ends) {
    const Range& seen = statistics_->values[value].range;
    ranges[value] = {seen.low, kHeadroom * seen.high};
  }
  const auto covering = [&] {
    std::vector<Range> shared(ranges.size());
    for (const ValueId value : placement.measured) shared[*placement.leaders[value]].include(ranges[value]);
    Grids grids;
    for (const std::optional<ValueId>& leader : placement.leaders)
      grids.push_back(leader ? std::optional(format.covering(shared[*leader])) : std::nullopt);
    return grids;
  };

  // What only an activation reads needs no levels where that is flat.
  const Grids full = covering();
  const std::vector<int64_t> uses = count_uses(graph());
  for (const Node& node : graph().nodes()) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    if (!node.op.is<ops::Unary>() || uses[input] != 1 || !full[input] || !full[output]) continue;
    for (float* end : {&ranges[input].low, &ranges[input].high})
      *end = EW_TRY(end_of_variation(node.op, *end, full[output]->scale));
  }

  join_close_grids(placement, steps_of(covering()));
  return covering();
}

Result<Quantizer::Blueprint> Quantizer::draw(std::span<const size_t> raised) {
  Blueprint blueprint{.placement = {.reads_exactly = std::vector(graph().value_count(), true)},
                      .grids = Grids(graph().value_count()),
                      .is_rounded = std::vector(layers_.size(), true)};
  Exemptions exempt = exempt_;
  for (const size_t layer : raised) {
    exempt[layers_[layer].output()] = true;
    blueprint.is_rounded[layer] = false;
  }
  if (scheme_.is_weights_only()) return blueprint;
  // Only 8-bit integers have steps of their own between the layers.
  Boundaries boundaries = options_->target->boundaries;
  if (boundaries == Boundaries::kBetweenLayers && scheme_.activations != Numbers::kInt8)
    boundaries = Boundaries::kLayerInputs;
  blueprint.placement = place_quantizers(
      graph(), exempt, boundaries, [&](ValueId value) { return !is_masked(statistics_->values[value]); });
  blueprint.grids = EW_TRY(grids_for(blueprint.placement));
  return blueprint;
}

// A layer is rounded again only where a finer input has made its bias too large.
void Quantizer::round_layers(const Blueprint& blueprint) {
  std::atomic<int64_t> done = 0;
  ThreadPool(options_->threads).for_each(std::ssize(layers_), [&](int64_t i, int /*thread*/) {
    LayerState& state = states_[i];
    std::vector<float> least;
    // One large bias must not coarsen the scale of all the rows. It stays in float instead.
    if (blueprint.is_rounded[i] && has_integer_bias() && !state.format.per_tensor) {
      for (const float bias : layers_[i].bias.values<float>())
        least.push_back(std::abs(bias) / blueprint.grids[layers_[i].input()]->scale / kLargestBiasLevel);
    }
    bool fits = state.rounded.has_value();
    for (size_t row = 0; fits && row < least.size(); ++row)
      fits = state.rounded->scales.values<float>()[row] >= least[row];
    if (!blueprint.is_rounded[i] || fits) return;
    state.rounded = round_weights({layers_[i], state.format, scheme_, state.seen, state.input_gains, least});
    options_->progress("rounding the weights", ++done, std::ssize(layers_));
  });
}

Result<Variant> Quantizer::build(std::span<const size_t> raised) {
  const Blueprint blueprint = EW_TRY(draw(raised));
  round_layers(blueprint);
  Graph graph = EW_TRY(assemble(blueprint));
  return Variant{std::move(graph), notes_, scheme_.equalizes ? graph_ : nullptr};
}

Result<Graph> Quantizer::isolate(size_t layer) {
  Blueprint blueprint = EW_TRY(draw({}));
  round_layers(blueprint);
  const Grids without = EW_TRY(draw({&layer, 1})).grids;
  for (ValueId value = 0; value < without.size(); ++value) {
    if (without[value] && value != layers_[layer].input()) blueprint.grids[value].reset();
  }
  blueprint.is_rounded.assign(layers_.size(), false);
  blueprint.is_rounded[layer] = true;
  return assemble(blueprint);
}

}  // namespace edgewise
