#include "compiler/quant/equalize.h"

#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

using Gains = std::vector<float>;

// A tensor whose channels may be scaled: what makes it, and every layer that it reaches.
struct Junction {
  const Node* maker;
  std::vector<size_t> readers;
  // A ceiling, as in ReLU6, does not scale. A channel may still grow until its peak meets the tensor's, where
  // the quantizer would cut it off anyway.
  bool has_ceiling = false;
  // Nothing before it can take the gains, so they need a product of their own, in float. `maker` is then the
  // layer behind its activation, if there is one.
  ValueId multiplied = kNoValue;
};

class JunctionFinder {
 public:
  JunctionFinder(const Graph& graph, const std::vector<Layer>& layers)
      : graph_(graph), readers_(graph.value_count()) {
    for (size_t i = 0; i < layers.size(); ++i) layer_of_[layers[i].node] = i;
    for (const Node& node : graph.nodes()) {
      for (const ValueId input : node.inputs) readers_[input].push_back(&node);
    }
    for (const NamedValue& output : graph.outputs()) readers_[output.value].push_back(nullptr);
  }

  std::optional<Junction> after(const Node& node) const {
    const std::optional<Layer> layer = Layer::of(graph_, node);
    const auto* norm = node.op.as<ops::Normalize>();
    if (!layer && !(norm && graph_.constant(node.inputs[1]) && graph_.constant(node.inputs[2]) &&
                    is_activation(graph_, node.outputs[0])))
      return std::nullopt;
    const bool is_last = layer ? layer->is_dense() : norm->groups == 0;
    Junction junction{&node};
    if (!takes(layer ? node.op.as<ops::Conv>()->clamp : norm->clamp, junction)) return std::nullopt;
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
          junction.readers.push_back(layer_of_.at(reader));
          continue;
        }
        const std::optional<int64_t> next = axis_after(*reader, axis, junction);
        if (!next) return std::nullopt;
        pending.emplace_back(reader->outputs[0], *next);
      }
    }
    return junction.readers.empty() ? std::nullopt : std::optional(junction);
  }

 private:
  static bool takes(const ops::Clamp& clamp, Junction& junction) {
    junction.has_ceiling = junction.has_ceiling || std::isfinite(clamp.high);
    return clamp.is_open() || (clamp.low == 0 && clamp.high > 0);
  }

  // Where the channels are after an operator that scales with them. A ceiling's peaks must be those of its
  // tensor.
  std::optional<int64_t> axis_after(const Node& node, int64_t axis, Junction& junction) const {
    const Shape &from = graph_.shape(node.inputs[0]), &to = graph_.shape(node.outputs[0]);
    if (const auto* unary = node.op.as<ops::Unary>()) {
      const bool scales =
          unary->kind == ops::UnaryKind::kLeakyRelu ||
          (unary->kind == ops::UnaryKind::kClamp && takes({unary->alpha, unary->beta}, junction));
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
    return pools && !junction.has_ceiling ? std::optional(axis) : std::nullopt;
  }

  const Graph& graph_;
  std::vector<std::vector<const Node*>> readers_;  // null stands for an output of the graph
  std::map<const Node*, size_t> layer_of_;
};

// A few huge values would otherwise speak for all the rest.
float typical_power(const LayerStatistics& seen, int64_t channel) {
  return std::min(seen.mean_squares[channel],
                  16 * seen.mean_magnitudes[channel] * seen.mean_magnitudes[channel]);
}

class Equalizer {
 public:
  Equalizer(const Graph& graph, const Statistics& statistics)
      : graph_(graph), statistics_(statistics), layers_(layers_of(graph)) {
    const JunctionFinder finder(graph, layers_);
    for (const Node& node : graph.nodes()) {
      if (std::optional<Junction> junction = finder.after(node)) junctions_.push_back(std::move(*junction));
    }
    for (const Layer& layer : layers_) {
      input_gains_.emplace_back(layer.channels(), 1);
      output_gains_[layer.node].assign(layer.rows(), 1);
    }
  }

  Result<Equalized> run(bool per_tensor) {
    // A layer's rows and its columns pull on each other only where they share one scale.
    constexpr int kRoundsForWeights = 8;
    for (int round = 0; round < (per_tensor ? kRoundsForWeights : 1); ++round) {
      for (const Junction& junction : junctions_) {
        const bool by_weights = per_tensor && junction.maker->op.is<ops::Conv>();
        if (by_weights || round == 0)
          set(junction, by_weights ? gains_for_weights(junction) : gains_for_activations(junction));
      }
    }
    multiply_where_worth_it();
    Graph graph = EW_TRY(rebuild());
    return Equalized{std::move(graph), input_gains_};
  }

 private:
  void set(const Junction& junction, const Gains& gains) {
    output_gains_[junction.maker] = gains;
    for (const size_t reader : junction.readers) input_gains_[reader] = gains;
  }

  // In decibels, how far a layer's typical inputs stand above the error of rounding them.
  double clearance_of(size_t index) const {
    const LayerStatistics& seen = statistics_.layers[index];
    const Range& range = statistics_.values[layers_[index].input()].range;
    const double step = (static_cast<double>(range.high) - range.low) / 255;
    std::vector<float> typical = seen.mean_magnitudes;
    std::ranges::sort(typical);
    return 20 * std::log10(typical[typical.size() / 2] / step * std::sqrt(12.0));
  }

  // After GELU, SiLU or attention. It takes the activation out of the integer steps, so it is only for a
  // tensor whose outliers leave the rest few levels.
  void multiply_where_worth_it() {
    constexpr double kClearDb = 22;
    std::map<ValueId, Junction> by_input;
    std::vector<bool> is_folded(layers_.size());
    for (const Junction& junction : junctions_) {
      for (const size_t reader : junction.readers) is_folded[reader] = true;
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Node* producer = graph_.producer(layers_[i].input());
      const bool is_activated = producer && producer->op.is<ops::Unary>();
      if (is_folded[i] ||
          !(is_activated || (layers_[i].is_dense() && graph_.type(layers_[i].input()).rank() > 2)))
        continue;
      if (!(clearance_of(i) < kClearDb)) continue;
      Junction& junction = by_input[layers_[i].input()];
      junction = {is_activated ? graph_.producer(producer->inputs[0]) : nullptr, junction.readers, false,
                  layers_[i].input()};
      if (junction.readers.empty() || layers_[junction.readers[0]].is_dense() == layers_[i].is_dense())
        junction.readers.push_back(i);
    }
    for (const auto& [input, junction] : by_input) {
      const Gains gains = gains_for_activations(junction);
      for (const size_t reader : junction.readers) {
        input_gains_[reader] = gains;
        is_multiplied_[reader] = true;
      }
    }
  }

  // What each channel could reach. One that calibration seldom stirred may still answer strongly to another
  // input, so each is allowed twice as many deviations above its mean as the liveliest were seen to go.
  Gains reach_of(const Junction& junction, const std::vector<float>& peaks) const {
    const auto maker = std::ranges::find(layers_, junction.maker, &Layer::node);
    if (maker == layers_.end() || maker->rows() != std::ssize(peaks)) return peaks;
    const LayerStatistics& seen = statistics_.layers[maker - layers_.begin()];
    const Tensor wide = maker->weights.converted(DType::kFloat32);
    const float* weight = wide.values<float>().data();
    const bool is_signed = junction.multiplied == kNoValue &&
                           statistics_.values[layers_[junction.readers[0]].input()].range.low < 0;
    Gains means = maker->bias.to_vector<float>(), deviations(means.size()), spans = {0}, reach = peaks;
    for (int64_t row = 0, taps = maker->taps(); row < maker->rows(); ++row) {
      for (int64_t c = maker->first_channel(row), end = c + maker->weights.shape()[1]; c < end; ++c) {
        const float variance = std::max(seen.mean_squares[c] - seen.means[c] * seen.means[c], 0.0f);
        for (const float* last = weight + taps; weight != last; ++weight) {
          means[row] += *weight * seen.means[c];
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
    for (size_t c = 0; c < reach.size(); ++c) reach[c] = std::max(reach[c], means[c] + span * deviations[c]);
    return reach;
  }

  // How far each channel could grow before it reached the tensor's peak. Few samples say little of that.
  Gains headroom_of(const Junction& junction) const {
    Gains headroom(layers_[junction.readers[0]].channels(),
                   std::clamp(static_cast<float>(statistics_.samples) / 4, 1.0f, 32.0f));
    for (const size_t reader : junction.readers) {
      const std::vector<float>& peaks = statistics_.layers[reader].peaks;
      const Gains reach = reach_of(junction, peaks);
      const float top = std::ranges::max(peaks);
      for (size_t c = 0; c < peaks.size(); ++c)
        headroom[c] = std::fmin(headroom[c], std::fmax(top / reach[c], 1));
    }
    return headroom;
  }

  // The power that rounding a layer's input and its weights adds to its output, but for a common factor.
  double noise_of(size_t index, const Gains& gains) const {
    const Layer& layer = layers_[index];
    const LayerStatistics& seen = statistics_.layers[index];
    const Tensor wide = layer.weights.converted(DType::kFloat32);
    const int64_t channels = layer.weights.shape()[1], taps = layer.taps();
    const float* weight = wide.values<float>().data();
    double peak = 0, weights_power = 0, from_weights = 0;
    for (int64_t row = 0; row < layer.rows(); ++row) {
      float largest = 0, input_power = 0, power = 0;
      for (int64_t c = layer.first_channel(row), end = c + channels; c < end; ++c) {
        input_power += typical_power(seen, c) * gains[c] * gains[c];
        for (int64_t tap = 0; tap < taps; ++tap, ++weight) {
          const float scaled = std::abs(*weight) / gains[c];
          largest = std::max(largest, scaled);
          power += scaled * scaled;
        }
      }
      weights_power += power;
      from_weights += static_cast<double>(largest) * largest * input_power * taps;
    }
    for (size_t c = 0; c < gains.size(); ++c) peak = std::max<double>(peak, seen.peaks[c] * gains[c]);
    // A tensor that is never negative has twice the levels for its peak, and is zero half of the time.
    return from_weights +
           peak * peak * weights_power / (statistics_.values[layer.input()].range.low < 0 ? 1 : 8);
  }

  // Even channels make uneven weights, so it tries several powers of the headroom.
  Gains gains_for_activations(const Junction& junction) const {
    const Gains headroom = headroom_of(junction);
    Gains best(headroom.size(), 1), gains = best;
    double least = INFINITY;
    for (const float power : {0.0f, 0.3f, 0.5f, 0.7f, 0.85f}) {
      std::ranges::transform(headroom, gains.begin(), [&](float room) { return std::pow(room, power); });
      double noise = 0;
      for (const size_t reader : junction.readers) noise += noise_of(reader, gains);
      if (noise < least) std::tie(best, least) = std::pair(gains, noise);
    }
    return best;
  }

  Gains largest_weights(size_t index, bool by_row) const {
    const Layer& layer = layers_[index];
    const Tensor weights = layer.scaled_weights(output_gains_.at(layer.node), input_gains_[index]);
    const float* weight = weights.values<float>().data();
    Gains largest(by_row ? layer.rows() : layer.channels());
    for (int64_t row = 0, columns = layer.columns(); row < layer.rows(); ++row) {
      for (int64_t first = layer.first_channel(row), taps = layer.taps(), column = 0; column < columns;
           ++column, ++weight) {
        float& most = largest[by_row ? row : first + column / taps];
        most = std::max(most, std::abs(*weight));
      }
    }
    return largest;
  }

  // Each channel's largest weight becomes the same share of its layer's largest on both sides.
  Gains gains_for_weights(const Junction& junction) const {
    Gains gains = output_gains_.at(junction.maker), read(gains.size());
    const Gains made =
        largest_weights(std::ranges::find(layers_, junction.maker, &Layer::node) - layers_.begin(), true);
    for (const size_t reader : junction.readers)
      std::ranges::transform(read, largest_weights(reader, false), read.begin(),
                             [](float a, float b) { return std::max(a, b); });
    const float balance = std::ranges::max(made) / std::ranges::max(read);
    const Gains headroom = headroom_of(junction);
    for (size_t c = 0; c < gains.size(); ++c) {
      const float wanted = gains[c] * std::sqrt(balance * read[c] / made[c]);
      if (std::isnormal(wanted))
        gains[c] = std::clamp(wanted, junction.has_ceiling ? 1 : 1 / 32.0f, headroom[c]);
    }
    return gains;
  }

  Result<Graph> rebuild() const {
    Copier copier(graph_);
    const auto is_one = [](float gain) { return gain == 1; };
    std::map<ValueId, ValueId> products;
    size_t index = 0;
    for (const Node* node : copier.live_nodes()) {
      ValueIds inputs = copier(node->inputs);
      const bool is_layer = index < layers_.size() && layers_[index].node == node;
      const auto gains = output_gains_.find(node);
      if (gains != output_gains_.end() &&
          !(std::ranges::all_of(gains->second, is_one) &&
            (!is_layer || std::ranges::all_of(input_gains_[index], is_one)))) {
        const ValueId factors = copier.to().add_constant(Tensor::list(gains->second));
        for (size_t i = is_layer ? 2 : 1; i < 3; ++i)
          inputs[i] = EW_TRY(copier.to().add(ops::Binary{ops::BinaryKind::kMul}, {inputs[i], factors}));
        if (is_layer)
          inputs[ops::Conv::kWeights] =
              copier.to().add_constant(layers_[index].scaled_weights(gains->second, input_gains_[index]));
      }
      if (is_layer && is_multiplied_[index]) {
        const auto [product, is_new] = products.try_emplace(node->inputs[0]);
        if (is_new)
          product->second =
              EW_TRY(layers_[index].add_input_gains(copier.to(), inputs[0], input_gains_[index]));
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
  std::vector<Junction> junctions_;
  std::vector<Gains> input_gains_;  // by layer
  std::vector<bool> is_multiplied_ = std::vector<bool>(layers_.size());
  std::map<const Node*, Gains> output_gains_;  // of layers and normalisations
};

}  // namespace

Result<Equalized> equalize(const Graph& graph, const Statistics& statistics, bool per_tensor) {
  return Equalizer(graph, statistics).run(per_tensor);
}

}  // namespace edgewise
