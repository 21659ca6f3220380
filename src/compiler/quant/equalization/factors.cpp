#include "compiler/quant/equalization/factors.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/ops/all.h"

namespace edgewise {
namespace {

using Ranges = std::vector<Range>;

// A channel's mean square, capped so that a few outliers do not dominate it.
float typical_power(const LayerStatistics& stats, int64_t channel) {
  return std::min(stats.mean_squares[channel],
                  16 * stats.mean_magnitudes[channel] * stats.mean_magnitudes[channel]);
}

float variance_of(const LayerStatistics& stats, int64_t channel) {
  return std::max(stats.mean_squares[channel] - stats.means[channel] * stats.means[channel], 0.0f);
}

// The channels share a zero point, so each needs a width that covers its range on both sides of that. This
// picks the zero point that loses the fewest bits over all channels, and gives their widths.
Factors widths_of(const Ranges& ranges) {
  Factors best, widths(ranges.size());
  double min_bits = INFINITY;
  for (const float below : {1e-6f, 0.01f, 0.02f, 0.04f, 0.07f, 0.11f, 0.16f, 0.24f, 0.36f, 0.5f, 0.7f}) {
    double bits = 0;
    for (size_t c = 0; c < ranges.size(); ++c) {
      widths[c] = std::max(-ranges[c].low / below, ranges[c].high / (1 - below));
      bits += std::log(widths[c] + 1e-30);
    }
    if (best.empty() || bits < min_bits) std::tie(best, min_bits) = std::pair(widths, bits);
  }
  return best;
}

// The noise that quantizing a layer's input and weights adds to its output, relative to the output's power.
double noise_of(const Layer& layer, const LayerStatistics& stats, const Ranges& ranges,
                const Factors& factors) {
  Range range;
  for (size_t c = 0; c < factors.size(); ++c)
    range.include({ranges[c].low * factors[c], ranges[c].high * factors[c]});
  // A non-negative tensor is zero half of the time, which is exact.
  const double input_noise = std::pow((range.high - range.low) / 255.0, 2) / (range.low < 0 ? 12 : 24);
  const Tensor wide = layer.weights.converted(DType::kFloat32);
  const int64_t channels = layer.weights.shape()[1], taps = layer.taps();
  const float* weight = wide.values<float>().data();
  double noise = 0, signal = 0, mean_ratio = 0;
  for (int64_t row = 0; row < layer.rows(); ++row) {
    float largest = 0, input_power = 0, weights_power = 0, power = 0;
    for (int64_t c = layer.first_channel(row), end = c + channels; c < end; ++c) {
      const float typical = typical_power(stats, c) * factors[c] * factors[c], inverse = 1 / factors[c];
      input_power += typical;
      for (int64_t tap = 0; tap < taps; ++tap, ++weight) {
        const float scaled = std::abs(*weight) * inverse;
        largest = std::max(largest, scaled);
        weights_power += scaled * scaled;
        power += scaled * scaled * typical;
      }
    }
    const double own = input_noise * weights_power + std::pow(largest / 127.0, 2) / 12 * input_power * taps;
    noise += own;
    signal += power;
    mean_ratio += power > 0 ? std::min(own / power, 1.0) / layer.rows() : 0;
  }
  // The next layer may weight any output of a depthwise layer heavily, however small it is.
  return layer.is_depthwise() ? mean_ratio : noise / (signal + 1e-300);
}

class FactorChooser {
 public:
  FactorChooser(const Graph& graph, const Statistics& statistics, const ChannelMap& map)
      : graph_(graph),
        statistics_(statistics),
        map_(map),
        layers_(layers_of(graph)),
        readers_(map.groups.size()) {
    result_ = {Factors(map.count, 1), std::vector<std::optional<Range>>(map.count),
               std::vector<Factors>(layers_.size())};
    std::vector<std::optional<size_t>> group_of(map.count);
    for (size_t group = 0; group < map.groups.size(); ++group) {
      for (const ChannelSource& source : map.groups[group])
        std::fill_n(&group_of[source.first], source.count, group);
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      index_of_[layers_[i].node] = i;
      const std::vector<int32_t>& channels =
          inputs_.emplace_back(map.along(graph, layers_[i].input(), input_channel_axis(graph, layers_[i])));
      note_ranges(channels, input_ranges(i));
      const auto scalable =
          std::ranges::find_if(channels, [&](int32_t channel) { return group_of[channel].has_value(); });
      is_scalable_.push_back(scalable != channels.end());
      if (is_scalable_.back()) readers_[*group_of[*scalable]].push_back(i);
    }
    for (ValueId value = 0; value < graph.value_count(); ++value) {
      if (!statistics.channels[value].lows.empty())
        note_ranges(map.along(graph, value, statistics.channels[value].axis), recorded_ranges(value));
    }
  }

  ChannelFactors choose(const QuantTarget& target, bool per_tensor) && {
    // Equalizing one pair of layers disturbs the next only with per-tensor weights, which therefore iterate.
    constexpr int kRoundsForWeights = 8;
    for (int round = 0; round < (per_tensor ? kRoundsForWeights : 1); ++round) {
      for (size_t group = 0; group < map_.groups.size(); ++group) {
        const bool by_weights =
            per_tensor && map_.groups[group][0].node->op.is<ops::Conv>() && !readers_[group].empty();
        if (by_weights) {
          equalize_weights(group);
        } else if (round == 0) {
          equalize_activations(group);
        }
      }
    }
    smooth_with_mul(!per_tensor && target.qdq_policy != QdqPolicy::kEverywhere);
    return std::move(result_);
  }

 private:
  Ranges recorded_ranges(ValueId value) const {
    const ChannelRanges& recorded = statistics_.channels[value];
    Ranges ranges(recorded.lows.size());
    for (size_t c = 0; c < ranges.size(); ++c) ranges[c].include({recorded.lows[c], recorded.highs[c]});
    return ranges;
  }

  // A calibration file of version 1 has only each channel's largest magnitude.
  Ranges input_ranges(size_t index) const {
    const ValueId input = layers_[index].input();
    if (!statistics_.channels[input].lows.empty() &&
        statistics_.channels[input].axis == input_channel_axis(graph_, layers_[index]))
      return recorded_ranges(input);
    const Range& whole = statistics_.values[input].range;
    Ranges ranges;
    for (const float peak : statistics_.layers[index].peaks)
      ranges.push_back({std::max(-peak, whole.low), std::min(peak, whole.high)});
    return ranges;
  }

  void note_ranges(const std::vector<int32_t>& channels, const Ranges& ranges) {
    for (size_t c = 0; c < channels.size(); ++c) {
      std::optional<Range>& range = result_.ranges[channels[c]];
      if (channels[c] != kFixedChannel) (range ? *range : range.emplace()).include(ranges[c]);
    }
  }

  // The range that each channel of `value` might reach on unseen data, since calibration may have barely
  // excited it.
  Ranges expected_ranges(ValueId value, const Ranges& seen) const {
    Ranges expected = modelled_ranges(value, seen);
    const float spread = statistics_.channels[value].spread, margin = spread * spread;
    for (size_t c = 0; c < seen.size(); ++c)
      expected[c].include({margin * seen[c].low, margin * seen[c].high});
    return expected;
  }

  Ranges modelled_ranges(ValueId value, Ranges seen) const {
    const Node* node = graph_.producer(value);
    if (index_of_.contains(node) && layers_[index_of_.at(node)].rows() == std::ssize(seen))
      return expected_of_layer(index_of_.at(node), std::move(seen));
    if (node && node->op.is<ops::Unary>() &&
        statistics_.channels[node->inputs[0]].lows.size() == seen.size() &&
        statistics_.channels[node->inputs[0]].axis == statistics_.channels[value].axis)
      return expected_of_activation(*node, std::move(seen));
    constexpr float kMargin = 1.25f;
    for (Range& range : seen) range = {kMargin * range.low, kMargin * range.high};
    return seen;
  }

  // Where an activation function was flat on all samples, its input shows how near it came to rising.
  Ranges expected_of_activation(const Node& node, Ranges seen) const {
    constexpr int64_t kPoints = 17;
    constexpr float kMargin = 0.15f;
    const ChannelRanges& input = statistics_.channels[node.inputs[0]];
    std::vector<float> x;
    for (size_t c = 0; c < seen.size(); ++c) {
      for (int64_t i = 0; i < kPoints; ++i)
        x.push_back(std::lerp(input.lows[c], input.highs[c],
                              std::lerp(-kMargin, 1 + kMargin, static_cast<float>(i) / (kPoints - 1))));
    }
    const std::vector<float> y = apply_op(node.op, {Tensor::list(x)}).take().to_vector<float>();
    for (size_t i = 0; i < y.size(); ++i) seen[i / kPoints].include({y[i], y[i]});
    return seen;
  }

  // A layer's weights predict each output's mean and deviation. Each channel is allowed twice as many
  // deviations above its mean as the 90th-percentile channel showed.
  Ranges expected_of_layer(size_t index, Ranges seen) const {
    const Layer& layer = layers_[index];
    const LayerStatistics& stats = statistics_.layers[index];
    const Tensor wide = layer.weights.converted(DType::kFloat32);
    const float* weight = wide.values<float>().data();
    Factors means = layer.bias.to_vector<float>(), deviations(means.size()), spans = {0};
    for (int64_t row = 0, taps = layer.taps(); row < layer.rows(); ++row) {
      for (int64_t c = layer.first_channel(row), end = c + layer.weights.shape()[1]; c < end; ++c) {
        const float variance = variance_of(stats, c);
        for (const float* last = weight + taps; weight != last; ++weight) {
          means[row] += *weight * stats.means[c];
          deviations[row] += *weight * *weight * variance;
        }
      }
      deviations[row] = std::sqrt(deviations[row]);
      if (seen[row].high > 0 && std::isnormal(deviations[row]))
        spans.push_back((seen[row].high - means[row]) / deviations[row]);
    }
    std::ranges::sort(spans);
    const float span = 2 * spans[(spans.size() - 1) * 9 / 10];
    const ops::Clamp clamp = layer.node->op.as<ops::Conv>()->clamp;
    for (size_t c = 0; c < seen.size(); ++c)
      seen[c].include({clamp(means[c] - span * deviations[c]), clamp(means[c] + span * deviations[c])});
    return seen;
  }

  // The factor by which each channel can grow before it is as wide as the widest. Capped for few samples.
  Factors headroom_of(const Ranges& seen, const Ranges& expected) const {
    const float cap = std::clamp(std::pow(static_cast<float>(statistics_.samples) / 4, 2.0f), 1.0f, 1024.0f);
    Ranges all = expected;
    all.insert(all.end(), seen.begin(), seen.end());
    Factors widths = widths_of(all);
    const float widest = *std::max_element(widths.begin() + std::ssize(expected), widths.end());
    widths.resize(expected.size());
    for (float& width : widths) width = std::fmin(cap, std::fmax(widest / width, 1));
    return widths;
  }

  // For each of the group's channels whose range is known: the channel and its headroom.
  std::vector<std::pair<int32_t, float>> headroom_of(size_t group) const {
    Ranges seen, expected;
    std::vector<int32_t> channels;
    for (const ChannelSource& source : map_.groups[group]) {
      Ranges own;
      for (int32_t c = source.first; c < source.first + source.count; ++c)
        own.push_back(result_.ranges[c].value_or(Range{}));
      const Ranges wider = expected_ranges(source.node->outputs[0], own);
      for (int32_t c = 0; c < source.count; ++c) {
        if (!result_.ranges[source.first + c] || !std::isfinite(wider[c].magnitude())) continue;
        channels.push_back(source.first + c);
        seen.push_back(own[c]);
        expected.push_back(wider[c]);
      }
    }
    std::vector<std::pair<int32_t, float>> result;
    for (size_t i = 0; const float room : channels.empty() ? Factors() : headroom_of(seen, expected))
      result.emplace_back(channels[i++], room);
    // A clip stays where it was, so a channel must not grow past it.
    for (const ChannelSource& source : map_.groups[group]) {
      if (!source.has_upper_clip) continue;
      const float clip = source.node->op.is<ops::Conv>() ? source.node->op.as<ops::Conv>()->clamp.high
                                                         : source.node->op.as<ops::Normalize>()->clamp.high;
      for (size_t i = 0; i < channels.size(); ++i) {
        if (channels[i] >= source.first && channels[i] < source.first + source.count)
          result[i].second = std::fmin(result[i].second, std::fmax(clip / expected[i].high, 1));
      }
    }
    return result;
  }

  // Evening out a tensor's channels makes the weights that read it uneven, except in a depthwise layer. So
  // this tries several exponents of the headroom (SmoothQuant's alpha). factors_at(exponent, reader) gives a
  // reader's.
  template <class FactorsAt>
  float best_exponent(const std::vector<size_t>& readers, const FactorsAt& factors_at) const {
    if (std::ranges::all_of(readers, [&](size_t i) { return layers_[i].is_depthwise(); })) return 1;
    float best = 0;
    double min_noise = INFINITY;
    for (const float exponent : {0.0f, 0.3f, 0.5f, 0.7f, 0.85f}) {
      double noise = 0;
      for (const size_t i : readers)
        noise += noise_of(layers_[i], statistics_.layers[i], input_ranges(i), factors_at(exponent, i));
      if (noise < min_noise) std::tie(best, min_noise) = std::pair(exponent, noise);
    }
    return best;
  }

  Factors input_factors(size_t index) const {
    return result_.along(graph_, map_, layers_[index].input(), input_channel_axis(graph_, layers_[index]));
  }

  void equalize_activations(size_t group) {
    const std::vector<std::pair<int32_t, float>> headroom = headroom_of(group);
    const auto raise_to = [&](float exponent) {
      for (const auto& [channel, room] : headroom) result_.by_channel[channel] = std::pow(room, exponent);
    };
    raise_to(best_exponent(readers_[group], [&](float exponent, size_t reader) {
      raise_to(exponent);
      return input_factors(reader);
    }));
  }

  // The SQNR of a layer's input channel at this quantile, under 8-bit min-max quantization, in dB.
  double input_sqnr(size_t index, double quantile) const {
    const Range& range = statistics_.values[layers_[index].input()].range;
    const double step = (static_cast<double>(range.high) - range.low) / 255;
    std::vector<float> typical = statistics_.layers[index].mean_magnitudes;
    std::ranges::sort(typical);
    return 20 * std::log10(typical[static_cast<size_t>(quantile * typical.size())] / step * std::sqrt(12.0));
  }

  // Smoothing with a Mul that runs in float. It is added only where outliers leave other channels a poor
  // SQNR.
  void smooth_with_mul(bool before_depthwise) {
    // A dense layer does much more work for each input than the Mul does.
    constexpr double kEnoughSqnr = 22, kEnoughForDense = 32;
    std::map<std::pair<ValueId, bool>, std::vector<size_t>> by_input;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      const Node* source = graph_.producer(layer.input());
      const bool is_depthwise = before_depthwise && layer.is_depthwise();
      const bool is_float = (source && source->op.is<ops::Unary>()) ||
                            (layer.is_dense() && graph_.type(layer.input()).rank() > 2);
      if (!is_scalable_[i] && (is_depthwise || is_float) &&
          input_sqnr(i, is_depthwise ? 0.25 : 0.5) < (layer.is_dense() ? kEnoughForDense : kEnoughSqnr))
        by_input[{layer.input(), layer.is_dense()}].push_back(i);
    }
    for (const auto& [input, readers] : by_input) {
      const Ranges seen = input_ranges(readers[0]);
      const Factors headroom = headroom_of(seen, expected_ranges(input.first, seen));
      const auto raised_to = [&](float exponent, size_t /*reader*/) {
        Factors factors = headroom;
        for (float& factor : factors) factor = std::pow(factor, exponent);
        return factors;
      };
      const float exponent = best_exponent(readers, raised_to);
      for (const size_t reader : readers)
        result_.of_own_mul[reader] = exponent > 0 ? raised_to(exponent, reader) : Factors();
    }
  }

  // Raises largest[channel] to the largest weight that produces each channel, or that reads it.
  void find_largest_weights(size_t index, bool by_row, std::map<int32_t, float>& largest) const {
    const Layer& layer = layers_[index];
    const int64_t axis = layer.is_dense() ? graph_.type(layer.output()).rank() - 1 : 1;
    const Tensor weights =
        layer.scaled_weights(result_.along(graph_, map_, layer.output(), axis), input_factors(index));
    const float* weight = weights.values<float>().data();
    Factors peaks(by_row ? layer.rows() : layer.channels());
    for (int64_t row = 0, columns = layer.columns(); row < layer.rows(); ++row) {
      for (int64_t first = layer.first_channel(row), taps = layer.taps(), column = 0; column < columns;
           ++column, ++weight) {
        float& peak = peaks[by_row ? row : first + column / taps];
        peak = std::max(peak, std::abs(*weight));
      }
    }
    for (size_t c = 0;
         const int32_t channel : by_row ? map_.along(graph_, layer.output(), axis) : inputs_[index])
      largest[channel] = std::max(largest[channel], peaks[c++]);
  }

  // Cross-layer equalization: each channel gets the same fraction of the weight range in both layers.
  void equalize_weights(size_t group) {
    std::map<int32_t, float> made, read;
    bool has_upper_clip = false;
    for (const ChannelSource& source : map_.groups[group]) {
      if (index_of_.contains(source.node)) find_largest_weights(index_of_.at(source.node), true, made);
      has_upper_clip |= source.has_upper_clip;
    }
    for (const size_t reader : readers_[group]) find_largest_weights(reader, false, read);
    const auto top = [](const std::map<int32_t, float>& peaks) {
      return std::ranges::max_element(peaks, {}, &std::pair<const int32_t, float>::second)->second;
    };
    const float balance = top(made) / top(read);
    for (const auto& [channel, room] : headroom_of(group)) {
      const float wanted = result_.by_channel[channel] * std::sqrt(balance * read[channel] / made[channel]);
      if (std::isnormal(wanted))
        result_.by_channel[channel] = std::clamp(wanted, has_upper_clip ? 1 : 1 / 32.0f, room);
    }
  }

  const Graph& graph_;
  const Statistics& statistics_;
  const ChannelMap& map_;
  std::vector<Layer> layers_;
  std::map<const Node*, size_t> index_of_;
  std::vector<std::vector<int32_t>> inputs_;  // by layer, the channels that it reads
  std::vector<bool> is_scalable_;             // by layer, whether any of those is in a group
  std::vector<std::vector<size_t>> readers_;  // by group, the layers
  ChannelFactors result_;
};

}  // namespace

Factors ChannelFactors::along(const Graph& graph, const ChannelMap& map, ValueId value, int64_t axis) const {
  Factors factors(graph.shape(value)[axis], 1);
  for (size_t c = 0; const int32_t channel : map.along(graph, value, axis))
    factors[c++] = by_channel[channel];
  return factors;
}

ChannelFactors choose_factors(const Graph& graph, const Statistics& statistics, const ChannelMap& map,
                              const QuantTarget& target, bool per_tensor) {
  return FactorChooser(graph, statistics, map).choose(target, per_tensor);
}

}  // namespace edgewise
