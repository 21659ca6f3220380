#include "compiler/quant/equalize.h"

#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

using Factors = std::vector<float>;

// A tensor whose channels can be rescaled, with the node that produces it and every layer that it reaches.
struct ScalableTensor {
  const Node* producer;
  std::vector<size_t> readers;
  // An upper clip, as in ReLU6, does not commute with scaling. A channel may still grow to the tensor's peak,
  // where quantization would clip it anyway.
  bool has_upper_clip = false;
  // Set if no producer can absorb the factors, so that this value needs a float Mul. `producer` is then the
  // layer before the activation function, if any.
  ValueId mul_input = kNoValue;
};

class ScalableTensorFinder {
 public:
  ScalableTensorFinder(const Graph& graph, const std::vector<Layer>& layers)
      : graph_(graph), readers_(graph.value_count()) {
    for (size_t i = 0; i < layers.size(); ++i) layer_of_[layers[i].node] = i;
    for (const Node& node : graph.nodes()) {
      for (const ValueId input : node.inputs) readers_[input].push_back(&node);
    }
    for (const NamedValue& output : graph.outputs()) readers_[output.value].push_back(nullptr);
  }

  std::optional<ScalableTensor> after(const Node& node) const {
    const std::optional<Layer> layer = Layer::of(graph_, node);
    const auto* norm = node.op.as<ops::Normalize>();
    if (!layer && !(norm && graph_.constant(node.inputs[1]) && graph_.constant(node.inputs[2]) &&
                    is_activation(graph_, node.outputs[0])))
      return std::nullopt;
    const bool is_last = layer ? layer->is_dense() : norm->groups == 0;
    ScalableTensor tensor{&node};
    if (!commutes(layer ? node.op.as<ops::Conv>()->clamp : norm->clamp, tensor)) return std::nullopt;
    std::vector<std::pair<ValueId, int64_t>> pending = {
        {node.outputs[0], is_last ? graph_.type(node.outputs[0]).rank() - 1 : 1}};
    while (!pending.empty()) {
      const auto [value, axis] = pending.back();
      pending.pop_back();
      for (const Node* reader : readers_[value]) {
        if (!reader || reader->inputs[0] != value) return std::nullopt;
        if (layer_of_.contains(reader)) {
          if (axis != (Layer::of(graph_, *reader)->is_dense() ? graph_.type(value).rank() - 1 : 1))
            return std::nullopt;
          tensor.readers.push_back(layer_of_.at(reader));
          continue;
        }
        const std::optional<int64_t> next = axis_after(*reader, axis, tensor);
        if (!next) return std::nullopt;
        pending.emplace_back(reader->outputs[0], *next);
      }
    }
    return tensor.readers.empty() ? std::nullopt : std::optional(tensor);
  }

 private:
  static bool commutes(const ops::Clamp& clamp, ScalableTensor& tensor) {
    tensor.has_upper_clip = tensor.has_upper_clip || std::isfinite(clamp.high);
    return clamp.is_open() || (clamp.low == 0 && clamp.high > 0);
  }

  // The channel axis after an operator that commutes with per-channel scaling. Pooling does not qualify after
  // an upper clip, whose peaks must be those of the clipped tensor.
  std::optional<int64_t> axis_after(const Node& node, int64_t axis, ScalableTensor& tensor) const {
    const Shape &from = graph_.shape(node.inputs[0]), &to = graph_.shape(node.outputs[0]);
    if (const auto* unary = node.op.as<ops::Unary>()) {
      const bool scales =
          unary->kind == ops::UnaryKind::kLeakyRelu ||
          (unary->kind == ops::UnaryKind::kClamp && commutes({unary->alpha, unary->beta}, tensor));
      return scales ? std::optional(axis) : std::nullopt;
    }
    if (const auto* transpose = node.op.as<ops::Transpose>())
      return std::ranges::find(transpose->order, axis) - transpose->order.begin();
    for (int64_t same = 0; node.op.is<ops::Reshape>() && same < std::ssize(to); ++same) {
      if (to[same] == from[axis] &&
          graph_.type(node.outputs[0]).extent(0, same) == graph_.type(node.inputs[0]).extent(0, axis))
        return same;
    }
    const auto* reduce = node.op.as<ops::Reduce>();
    const bool averages = reduce && reduce->kind == ops::ReduceKind::kMean &&
                          std::ranges::count(reduce->axes, axis) == 0 && to.size() == from.size();
    const bool pools = averages || (node.op.is<ops::Pool>() && axis == 1);
    return pools && !tensor.has_upper_clip ? std::optional(axis) : std::nullopt;
  }

  const Graph& graph_;
  std::vector<std::vector<const Node*>> readers_;  // null stands for an output of the graph
  std::map<const Node*, size_t> layer_of_;
};

// A channel's mean square, capped so that a few outliers do not dominate it.
float typical_power(const LayerStatistics& stats, int64_t channel) {
  return std::min(stats.mean_squares[channel],
                  16 * stats.mean_magnitudes[channel] * stats.mean_magnitudes[channel]);
}

class Equalizer {
 public:
  Equalizer(const Graph& graph, const Statistics& statistics)
      : graph_(graph), statistics_(statistics), layers_(layers_of(graph)) {
    const ScalableTensorFinder finder(graph, layers_);
    for (const Node& node : graph.nodes()) {
      if (std::optional<ScalableTensor> tensor = finder.after(node)) tensors_.push_back(std::move(*tensor));
    }
    for (const Layer& layer : layers_) {
      input_factors_.emplace_back(layer.channels(), 1);
      output_factors_[layer.node].assign(layer.rows(), 1);
    }
  }

  Result<Equalized> run(bool per_tensor) {
    // Equalizing one pair of layers disturbs the next only with per-tensor weights, which therefore iterate.
    constexpr int kRoundsForWeights = 8;
    for (int round = 0; round < (per_tensor ? kRoundsForWeights : 1); ++round) {
      for (const ScalableTensor& tensor : tensors_) {
        const bool by_weights = per_tensor && tensor.producer->op.is<ops::Conv>();
        if (by_weights || round == 0)
          set(tensor, by_weights ? weight_factors(tensor) : activation_factors(tensor));
      }
    }
    smooth_with_mul();
    Graph graph = EW_TRY(rebuild());
    return Equalized{std::move(graph), input_factors_};
  }

 private:
  void set(const ScalableTensor& tensor, const Factors& factors) {
    output_factors_[tensor.producer] = factors;
    for (const size_t reader : tensor.readers) input_factors_[reader] = factors;
  }

  // The SQNR of a layer's median input channel under 8-bit min-max quantization, in dB.
  double input_sqnr(size_t index) const {
    const LayerStatistics& stats = statistics_.layers[index];
    const Range& range = statistics_.values[layers_[index].input()].range;
    const double step = (static_cast<double>(range.high) - range.low) / 255;
    std::vector<float> typical = stats.mean_magnitudes;
    std::ranges::sort(typical);
    return 20 * std::log10(typical[typical.size() / 2] / step * std::sqrt(12.0));
  }

  // SmoothQuant-style smoothing with an explicit Mul, after GELU, SiLU or attention. The Mul runs in float,
  // so it is added only where outliers leave the other channels a poor SQNR.
  void smooth_with_mul() {
    constexpr double kEnoughSqnr = 22;
    std::map<ValueId, ScalableTensor> by_input;
    std::vector<bool> is_folded(layers_.size());
    for (const ScalableTensor& tensor : tensors_) {
      for (const size_t reader : tensor.readers) is_folded[reader] = true;
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Node* source = graph_.producer(layers_[i].input());
      const bool is_activated = source && source->op.is<ops::Unary>();
      if (is_folded[i] ||
          !(is_activated || (layers_[i].is_dense() && graph_.type(layers_[i].input()).rank() > 2)))
        continue;
      if (!(input_sqnr(i) < kEnoughSqnr)) continue;
      ScalableTensor& tensor = by_input[layers_[i].input()];
      tensor = {is_activated ? graph_.producer(source->inputs[0]) : nullptr, tensor.readers, false,
                layers_[i].input()};
      if (tensor.readers.empty() || layers_[tensor.readers[0]].is_dense() == layers_[i].is_dense())
        tensor.readers.push_back(i);
    }
    for (const auto& [input, tensor] : by_input) {
      const Factors factors = activation_factors(tensor);
      for (const size_t reader : tensor.readers) {
        input_factors_[reader] = factors;
        has_mul_[reader] = true;
      }
    }
  }

  // The peak that each channel might reach on unseen data, since calibration may have barely excited it. Each
  // channel is allowed twice as many standard deviations above its mean as the 90th-percentile channel
  // showed.
  Factors expected_peaks(const ScalableTensor& tensor, const std::vector<float>& peaks) const {
    const auto producer = std::ranges::find(layers_, tensor.producer, &Layer::node);
    if (producer == layers_.end() || producer->rows() != std::ssize(peaks)) return peaks;
    const LayerStatistics& stats = statistics_.layers[producer - layers_.begin()];
    const Tensor wide = producer->weights.converted(DType::kFloat32);
    const float* weight = wide.values<float>().data();
    const bool is_signed =
        tensor.mul_input == kNoValue && statistics_.values[layers_[tensor.readers[0]].input()].range.low < 0;
    Factors means = producer->bias.to_vector<float>(), deviations(means.size()), spans = {0},
            expected = peaks;
    for (int64_t row = 0, taps = producer->taps(); row < producer->rows(); ++row) {
      for (int64_t c = producer->first_channel(row), end = c + producer->weights.shape()[1]; c < end; ++c) {
        const float variance = std::max(stats.mean_squares[c] - stats.means[c] * stats.means[c], 0.0f);
        for (const float* last = weight + taps; weight != last; ++weight) {
          means[row] += *weight * stats.means[c];
          deviations[row] += *weight * *weight * variance;
        }
      }
      deviations[row] = std::sqrt(deviations[row]);
      if (is_signed) means[row] = std::abs(means[row]);
      if (peaks[row] > 0 && std::isnormal(deviations[row]))
        spans.push_back((peaks[row] - means[row]) / deviations[row]);
    }
    std::ranges::sort(spans);
    const float span = 2 * spans[(spans.size() - 1) * 9 / 10];
    for (size_t c = 0; c < expected.size(); ++c)
      expected[c] = std::max(expected[c], means[c] + span * deviations[c]);
    return expected;
  }

  // The factor by which each channel can grow before it reaches the tensor's peak. Capped for few samples.
  Factors headroom_of(const ScalableTensor& tensor) const {
    Factors headroom(layers_[tensor.readers[0]].channels(),
                     std::clamp(static_cast<float>(statistics_.samples) / 4, 1.0f, 32.0f));
    for (const size_t reader : tensor.readers) {
      const std::vector<float>& peaks = statistics_.layers[reader].peaks;
      const Factors expected = expected_peaks(tensor, peaks);
      const float top = std::ranges::max(peaks);
      for (size_t c = 0; c < peaks.size(); ++c)
        headroom[c] = std::fmin(headroom[c], std::fmax(top / expected[c], 1));
    }
    return headroom;
  }

  // The noise power that quantizing a layer's input and weights adds to its output, up to a common factor.
  double noise_of(size_t index, const Factors& factors) const {
    const Layer& layer = layers_[index];
    const LayerStatistics& stats = statistics_.layers[index];
    const Tensor wide = layer.weights.converted(DType::kFloat32);
    const int64_t channels = layer.weights.shape()[1], taps = layer.taps();
    const float* weight = wide.values<float>().data();
    double peak = 0, weights_power = 0, from_weights = 0;
    for (int64_t row = 0; row < layer.rows(); ++row) {
      float largest = 0, input_power = 0, power = 0;
      for (int64_t c = layer.first_channel(row), end = c + channels; c < end; ++c) {
        input_power += typical_power(stats, c) * factors[c] * factors[c];
        for (int64_t tap = 0; tap < taps; ++tap, ++weight) {
          const float scaled = std::abs(*weight) / factors[c];
          largest = std::max(largest, scaled);
          power += scaled * scaled;
        }
      }
      weights_power += power;
      from_weights += static_cast<double>(largest) * largest * input_power * taps;
    }
    for (size_t c = 0; c < factors.size(); ++c) peak = std::max<double>(peak, stats.peaks[c] * factors[c]);
    // A non-negative tensor gets half the scale for the same peak, and is zero half of the time.
    return from_weights +
           peak * peak * weights_power / (statistics_.values[layer.input()].range.low < 0 ? 1 : 8);
  }

  // Evening out activations makes the weights uneven, so try several exponents (SmoothQuant's alpha).
  Factors activation_factors(const ScalableTensor& tensor) const {
    const Factors headroom = headroom_of(tensor);
    Factors best(headroom.size(), 1), factors = best;
    double min_noise = INFINITY;
    for (const float power : {0.0f, 0.3f, 0.5f, 0.7f, 0.85f}) {
      std::ranges::transform(headroom, factors.begin(), [&](float room) { return std::pow(room, power); });
      double noise = 0;
      for (const size_t reader : tensor.readers) noise += noise_of(reader, factors);
      if (noise < min_noise) std::tie(best, min_noise) = std::pair(factors, noise);
    }
    return best;
  }

  Factors largest_weights(size_t index, bool by_row) const {
    const Layer& layer = layers_[index];
    const Tensor weights = layer.scaled_weights(output_factors_.at(layer.node), input_factors_[index]);
    const float* weight = weights.values<float>().data();
    Factors largest(by_row ? layer.rows() : layer.channels());
    for (int64_t row = 0, columns = layer.columns(); row < layer.rows(); ++row) {
      for (int64_t first = layer.first_channel(row), taps = layer.taps(), column = 0; column < columns;
           ++column, ++weight) {
        float& peak = largest[by_row ? row : first + column / taps];
        peak = std::max(peak, std::abs(*weight));
      }
    }
    return largest;
  }

  // Cross-layer equalization: each channel gets the same fraction of the weight range in both layers.
  Factors weight_factors(const ScalableTensor& tensor) const {
    Factors factors = output_factors_.at(tensor.producer), read(factors.size());
    const Factors made =
        largest_weights(std::ranges::find(layers_, tensor.producer, &Layer::node) - layers_.begin(), true);
    for (const size_t reader : tensor.readers)
      std::ranges::transform(read, largest_weights(reader, false), read.begin(),
                             [](float a, float b) { return std::max(a, b); });
    const float balance = std::ranges::max(made) / std::ranges::max(read);
    const Factors headroom = headroom_of(tensor);
    for (size_t c = 0; c < factors.size(); ++c) {
      const float wanted = factors[c] * std::sqrt(balance * read[c] / made[c]);
      if (std::isnormal(wanted))
        factors[c] = std::clamp(wanted, tensor.has_upper_clip ? 1 : 1 / 32.0f, headroom[c]);
    }
    return factors;
  }

  Result<Graph> rebuild() const {
    Copier copier(graph_);
    const auto is_one = [](float factor) { return factor == 1; };
    std::map<ValueId, ValueId> products;
    size_t index = 0;
    for (const Node* node : copier.live_nodes()) {
      ValueIds inputs = copier(node->inputs);
      const bool is_layer = index < layers_.size() && layers_[index].node == node;
      const auto factors = output_factors_.find(node);
      if (factors != output_factors_.end() &&
          !(std::ranges::all_of(factors->second, is_one) &&
            (!is_layer || std::ranges::all_of(input_factors_[index], is_one)))) {
        const ValueId multipliers = copier.to().add_constant(Tensor::list(factors->second));
        for (size_t i = is_layer ? 2 : 1; i < 3; ++i)
          inputs[i] = EW_TRY(copier.to().add(ops::Binary{ops::BinaryKind::kMul}, {inputs[i], multipliers}));
        if (is_layer)
          inputs[ops::Conv::kWeights] =
              copier.to().add_constant(layers_[index].scaled_weights(factors->second, input_factors_[index]));
      }
      if (is_layer && has_mul_[index]) {
        const auto [product, is_new] = products.try_emplace(node->inputs[0]);
        if (is_new)
          product->second =
              EW_TRY(layers_[index].add_input_mul(copier.to(), inputs[0], input_factors_[index]));
        inputs[0] = product->second;
      }
      index += is_layer;
      EW_TRY(copier.replace(*node, node->op, inputs));
    }
    return pruned(copier.finish());
  }

  const Graph& graph_;
  const Statistics& statistics_;
  std::vector<Layer> layers_;
  std::vector<ScalableTensor> tensors_;
  std::vector<Factors> input_factors_;  // by layer
  std::vector<bool> has_mul_ = std::vector<bool>(layers_.size());
  std::map<const Node*, Factors> output_factors_;  // of layers and normalizations
};

}  // namespace

Result<Equalized> equalize(const Graph& graph, const Statistics& statistics, bool per_tensor) {
  return Equalizer(graph, statistics).run(per_tensor);
}

}  // namespace edgewise
