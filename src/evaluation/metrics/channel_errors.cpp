#include "evaluation/metrics/channel_errors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace edgewise {
namespace {

using Kind = ChannelSummary::Kind;
using Layout = ChannelErrors::Layout;
using Sums = ChannelErrors::Sums;

constexpr size_t kInferenceGroups = 8;
constexpr int64_t kMaxChannels = 1 << 16;  // a longer axis is time, or space
constexpr int64_t kFewChannels = 8, kSomeChannels = 64;
constexpr double kMinValuesToCenter = 8;

// Calls visit(channel, index) for each element.
template <class Visit>
void for_each_element(int64_t elements, int64_t channels, int64_t stride, const Visit& visit) {
  for (int64_t i = 0; i < elements;) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (const int64_t end = i + stride; i < end; ++i) visit(channel, i);
    }
  }
}

// The sum of squares between the channels, for each degree of freedom, as in an analysis of variance.
double spread_of_means(std::span<const float> values, int64_t channels, int64_t stride) {
  std::vector<double> means(channels);
  const double length = static_cast<double>(values.size()) / channels;
  for_each_element(std::ssize(values), channels, stride, [&](int64_t channel, int64_t i) {
    if (std::isfinite(values[i])) means[channel] += values[i] / length;
  });
  const double overall = std::accumulate(means.begin(), means.end(), 0.0) / channels;
  double squares = 0;
  for (const double mean : means) squares += length * (mean - overall) * (mean - overall);
  return squares / (channels - 1);
}

bool is_image(int64_t planes, int64_t height, int64_t width) {
  constexpr int64_t kMinSide = 8;
  return (planes == 1 || planes == 3) && std::min(height, width) >= kMinSide;
}

// Channels come first or last, after the batch. Where either could be meant, it is the axis along which the
// means differ most.
Layout layout_of(const Shape& shape, std::span<const float> expected) {
  if (is_image_shape(shape))
    return is_image(shape[1], shape[2], shape[3]) ? Layout{shape[1], shape[2] * shape[3], Kind::kImage}
                                                  : Layout{shape[3], 1, Kind::kImage};

  Shape axes(shape.begin() + (shape.size() > 1 ? 1 : 0), shape.end());
  std::erase(axes, 1);
  const Layout last{axes.empty() ? 1 : axes.back()};
  if (axes.size() <= 1 && last.channels <= kMaxChannels)
    return {last.channels, 1,
            last.channels <= kFewChannels    ? Kind::kValues
            : last.channels <= kSomeChannels ? Kind::kVector
                                             : Kind::kFeatures,
            true};
  const Layout first{axes[0], std::accumulate(axes.begin() + 1, axes.end(), int64_t{1}, std::multiplies())};
  const auto spread = [&](const Layout& layout) {
    return layout.channels > kMaxChannels ? -1 : spread_of_means(expected, layout.channels, layout.stride);
  };
  const Layout& better = spread(first) > spread(last) ? first : last;
  return better.channels > kMaxChannels ? Layout{} : better;
}

// Sums of squares.
struct Power {
  double signal = 0, noise = 0;

  static Power of(const Sums& sums, bool centers) {
    const double variation = sums.squares - sums.sum * sums.sum / sums.count;
    // A channel that is constant, to float32's precision, has only its mean to get right.
    return {centers && variation > 1e-12 * sums.squares ? variation : sums.squares, sums.noise};
  }
  void add(const Power& other) { signal += other.signal, noise += other.noise; }
  double db() const { return noise == 0 ? INFINITY : 10 * std::log10(signal / noise); }
};

// Whether the values look like a Relu's. A channel that stays within 0..1 is then a faint feature, and no
// score.
bool is_rectified(std::span<const Sums> channels) {
  return 2 * std::ranges::count_if(channels, [](const Sums& c) { return c.min == 0 && c.max > 1; }) >
         std::ssize(channels);
}

// Whether the values look like a Softmax's.
bool is_distribution(std::span<const Sums> channels) {
  double total = 0;
  for (const Sums& channel : channels) total += channel.min >= 0 ? channel.sum / channel.count : NAN;
  return channels.size() > 1 && std::abs(total - 1) < 1e-2;
}

}  // namespace

bool is_image_shape(const Shape& shape) {
  return shape.size() == 4 &&
         (is_image(shape[1], shape[2], shape[3]) || is_image(shape[3], shape[1], shape[2]));
}

void ChannelSummary::fields(RecordVisitor& visit) {
  visit("kind", kind);
  visit("count", channels);
  visit("centered", is_centered);
  visit.shown_as("sqnr_db", sqnr_db, finite_db(sqnr_db));
  visit.shown_as("scores_sqnr_db", scores_sqnr_db, finite_db(scores_sqnr_db));
  visit("worst", worst_channel);
  visit.shown_as("worst_sqnr_db", worst_sqnr_db, finite_db(worst_sqnr_db));
}

void ChannelErrors::Sums::merge(const Sums& other) {
  count += other.count;
  sum += other.sum;
  squares += other.squares;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  noise += other.noise;
}

void ChannelErrors::add(const Tensor& actual, const Tensor& expected) {
  if (expected.elements() == 0) return;
  const std::vector<float> actual_values = actual.to_vector<float>(),
                           expected_values = expected.to_vector<float>();
  if (inferences_ == 0) layout_ = layout_of(actual.shape(), expected_values);
  if (groups_.size() < kInferenceGroups) groups_.emplace_back(layout_.channels);
  std::vector<Sums>& sums = groups_[inferences_++ % kInferenceGroups];
  for_each_element(std::ssize(expected_values), layout_.channels, layout_.stride,
                   [&](int64_t channel, int64_t i) {
                     const double value = expected_values[i], error = actual_values[i] - value;
                     if (std::isfinite(error))
                       sums[channel].merge({1, value, value * value, value, value, error * error});
                   });
}

std::vector<ChannelSummary> ChannelErrors::leave_one_out() const {
  std::vector<ChannelSummary> summaries;
  summaries.reserve(groups_.size());
  for (size_t group = 0; group < groups_.size(); ++group) summaries.push_back(summary_without(group));
  return summaries;
}

ChannelSummary ChannelErrors::summary_without(size_t group) const {
  std::vector<Sums> all(layout_.channels);
  for (size_t i = 0; i < groups_.size(); ++i) {
    for (int64_t channel = 0; i != group && channel < layout_.channels; ++channel)
      all[channel].merge(groups_[i][channel]);
  }
  const double values = std::ranges::max(all, {}, &Sums::count).count;
  ChannelSummary summary{layout_.is_vector && is_distribution(all) ? Kind::kFeatures : layout_.kind,
                         layout_.channels, values >= kMinValuesToCenter};
  // Some of a vector's logits may stay within 0..1 by chance, and so may any channel with only a few values.
  const auto is_within_one = [](const Sums& c) { return c.min >= 0 && c.max <= 1; };
  const bool has_scores = summary.is_centered && !is_rectified(all) &&
                          (!layout_.is_vector || std::ranges::all_of(all, is_within_one));
  const auto is_score = [&](const Sums& c) { return has_scores && is_within_one(c); };

  Power whole, scores;
  std::vector<double> features;
  for (const Sums& channel : all) {
    const Power power = Power::of(channel, summary.is_centered);
    whole.add(power);
    if (is_score(channel)) scores.add(power);
    if (!is_score(channel)) features.push_back(power.signal);
  }
  summary.sqnr_db = whole.db();
  summary.scores_sqnr_db = scores.db();
  if (!summary.is_centered) return summary;

  // A faint feature among many, or the score of a class that the samples hardly show, has a large relative
  // error in any sound variant. The first is measured against a share of the median feature, and the second
  // only with the other scores.
  constexpr double kShareOfMedian = 0.1, kActiveScore = 0.25;
  std::erase(features, 0);
  std::ranges::sort(features);
  const double faint = features.empty() ? 0 : kShareOfMedian * features[(features.size() - 1) / 2];
  const bool has_lone_values = summary.kind == Kind::kValues || summary.kind == Kind::kImage;
  for (int64_t index = 0; const Sums& channel : all) {
    Power power = Power::of(channel, true);
    const bool may_be_faint = !is_score(channel) && (channel.min == 0 || layout_.channels > kSomeChannels);
    if (power.signal == 0 || (may_be_faint && !has_lone_values)) power.signal = std::max(power.signal, faint);
    const bool is_seldom_on = values < layout_.channels && channel.sum / channel.count < channel.max / 4;
    const bool is_rare =
        !has_lone_values && is_score(channel) && (channel.max < kActiveScore || is_seldom_on);

    if (!is_rare && power.db() < summary.worst_sqnr_db)
      std::tie(summary.worst_channel, summary.worst_sqnr_db) = std::pair(index, power.db());
    ++index;
  }
  return summary;
}

}  // namespace edgewise
