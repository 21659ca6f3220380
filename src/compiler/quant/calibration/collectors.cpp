#include "compiler/quant/calibration/collectors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace edgewise {
namespace {

constexpr uint32_t kBinCount = 1 << 16, kNegativeBins = 0x8000, kFirstInfiniteBin = 0x7f80;
// Several patches for each column of a segment, in batches large enough for a fast matrix product.
constexpr int64_t kWantedPatches = 8192, kPatchesAtOnce = 128;

}  // namespace

void HistogramCollector::add(std::span<const float> values) {
  if (!counts_) counts_.reset(static_cast<uint64_t*>(std::calloc(kBinCount, sizeof(uint64_t))));
  if (!counts_) throw std::bad_alloc();
  int32_t max_bits = max_bits_;
  uint32_t min_bits = min_bits_;
  for (const float value : values) {
    max_bits = std::max(max_bits, std::bit_cast<int32_t>(value));
    min_bits = std::max(min_bits, std::bit_cast<uint32_t>(value));
  }
  max_bits_ = max_bits;
  min_bits_ = min_bits;
  // Runs of zeros would wait on one counter, so they are first squeezed out, without a branch.
  constexpr size_t kRun = 1024;
  uint16_t bins[kRun];
  uint64_t* const counts = counts_.get();
  for (size_t first = 0; first < values.size(); first += kRun) {
    size_t kept = 0;
    for (const float value : values.subspan(first, std::min(kRun, values.size() - first))) {
      bins[kept] = std::bit_cast<uint32_t>(value) >> 16;
      kept += (bins[kept] & ~kNegativeBins) != 0;
    }
    for (size_t i = 0; i < kept; ++i) ++counts[bins[i]];
  }
}

Histogram HistogramCollector::finish() const {
  Histogram histogram{{std::bit_cast<float>(min_bits_) + 0.0f, std::bit_cast<float>(max_bits_)}};
  const Range& range = histogram.range;
  if (!counts_ || !histogram.is_finite()) return histogram;
  const auto edge = [](uint32_t bin) { return std::bit_cast<float>(bin << 16); };
  for (uint32_t bin = kNegativeBins + kFirstInfiniteBin - 1; bin > kNegativeBins; --bin) {
    if (counts_[bin] > 0)
      histogram.bins.push_back(
          {std::max(edge(bin + 1), range.low), edge(bin), static_cast<double>(counts_[bin])});
  }
  for (uint32_t bin = 1; bin < kFirstInfiniteBin; ++bin) {
    if (counts_[bin] > 0)
      histogram.bins.push_back(
          {edge(bin), std::min(edge(bin + 1), range.high), static_cast<double>(counts_[bin])});
  }
  return histogram;
}

ChannelCollector::ChannelCollector(int64_t axis, size_t channels) {
  halves_[0] =
      halves_[1] = {axis, std::vector<float>(channels, INFINITY), std::vector<float>(channels, -INFINITY)};
}

void ChannelCollector::add(std::span<const float> values, int64_t batch) {
  ChannelRanges& half = halves_[batch % 2];
  const size_t channels = half.lows.size();
  std::vector<float> lows(channels, INFINITY), highs(channels, -INFINITY);
  for (size_t first = 0; channels > 0 && first < values.size(); first += channels) {
    for (size_t c = 0; c < channels; ++c) {
      lows[c] = std::min(lows[c], values[first + c]);
      highs[c] = std::max(highs[c], values[first + c]);
    }
  }
  Range whole;
  for (size_t c = 0; c < channels; ++c) {
    whole.include({lows[c], highs[c]});
    half.lows[c] = std::min(half.lows[c], lows[c]);
    half.highs[c] = std::max(half.highs[c], highs[c]);
  }
  squared_widths_ += std::pow(double{whole.high} - whole.low, 2);
  ++batches_;
}

ChannelRanges ChannelCollector::finish() const {
  ChannelRanges all = halves_[0];
  all.batch_width = static_cast<float>(std::sqrt(squared_widths_ / std::max(batches_, 1.0)));
  std::vector<float> ratios;
  for (size_t c = 0; c < all.lows.size(); ++c) {
    const auto width = [c](const ChannelRanges& half) {
      return std::max(half.highs[c], 0.0f) - std::min(half.lows[c], 0.0f);
    };
    const float a = width(halves_[0]), b = width(halves_[1]);
    const bool has_both = halves_[1].lows[c] <= halves_[1].highs[c];
    if (has_both && std::isnormal(a + b)) ratios.push_back(std::min(std::max(a, b) / std::min(a, b), 100.0f));
    all.lows[c] = std::min(all.lows[c], halves_[1].lows[c]);
    all.highs[c] = std::max(all.highs[c], halves_[1].highs[c]);
  }
  std::ranges::sort(ratios);
  if (!ratios.empty()) all.spread = ratios[(ratios.size() - 1) * 95 / 100];
  return all;
}

LayerCollector::LayerCollector(const Layer& layer, const Shape& input, const Shape& output,
                               CalibrationDetail detail, int64_t batches)
    : layer_(layer),
      input_(input),
      output_(output),
      peaks_(layer.channels()),
      totals_(layer.channels()),
      magnitudes_(layer.channels()),
      squares_(layer.channels()) {
  if (detail != CalibrationDetail::kMoments) return;
  const int64_t columns = layer.columns(), length = Moments::segment_length(columns);
  patches_in_batch_ = std::min(product(output) / layer.rows(), divide_up(kWantedPatches, batches));
  sums_.resize(layer.geometry.groups * columns);
  waiting_ = {kPatchesAtOnce, std::ssize(sums_)};
  for (int64_t group = 0; group < layer.geometry.groups; ++group) {
    for (int64_t first = 0; first < columns; first += length)
      moments_.segments.push_back({std::min(length, columns - first), std::min(length, columns - first)});
  }
}

void LayerCollector::add(std::span<const float> input, int64_t batch) {
  add_channels(input);
  // Stratified sampling: one patch from each of several equal runs of output positions.
  const int64_t positions = product(output_) / layer_.rows();
  std::mt19937_64 random(batch);
  for (int64_t i = 0; i < patches_in_batch_; ++i) {
    const int64_t first = i * positions / patches_in_batch_, end = (i + 1) * positions / patches_in_batch_;
    copy_patch(input, first + static_cast<int64_t>(random() % (end - first)), waiting_[waiting_count_]);
    if (++waiting_count_ == waiting_.rows) add_waiting_patches();
  }
}

void LayerCollector::add_channels(std::span<const float> input) {
  const size_t channels = peaks_.size();
  std::vector<float> totals(channels), magnitudes(channels), squares(channels);
  for (size_t first = 0; first < input.size(); first += channels, ++pixels_) {
    for (size_t c = 0; c < channels; ++c) {
      const float magnitude = std::abs(input[first + c]);
      peaks_[c] = std::max(peaks_[c], magnitude);
      totals[c] += input[first + c];
      magnitudes[c] += magnitude;
      squares[c] += magnitude * magnitude;
    }
  }
  for (size_t c = 0; c < channels; ++c) {
    totals_[c] += totals[c];
    magnitudes_[c] += magnitudes[c];
    squares_[c] += squares[c];
  }
}

void LayerCollector::copy_patch(std::span<const float> input, int64_t position, float* patch) const {
  const int64_t channels = layer_.channels(), taps = layer_.taps();
  if (layer_.is_dense()) {
    std::copy_n(&input[position * channels], channels, patch);
    return;
  }
  const ops::WindowAxis &down = layer_.geometry.window.rows, &across = layer_.geometry.window.columns;
  const int64_t height = input_[1], width = input_[2], image = position / output_[2] / output_[1];
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t y = down.start(position / output_[2] % output_[1]) + tap / across.size * down.dilation;
    const int64_t x = across.start(position % output_[2]) + tap % across.size * across.dilation;
    const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
    for (int64_t c = 0; c < channels; ++c)
      patch[c * taps + tap] = is_inside ? input[((image * height + y) * width + x) * channels + c] : 0;
  }
}

void LayerCollector::add_waiting_patches() {
  if (waiting_count_ == 0) return;
  for (int64_t row = 0; row < waiting_count_; ++row) {
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += waiting_[row][i];
  }
  int64_t first = 0;
  for (Matrix& segment : moments_.segments) {
    add_outer_products(segment, waiting_.view().part(0, first, waiting_count_, segment.columns));
    first += segment.columns;
  }
  moments_.patches += std::exchange(waiting_count_, 0);
}

LayerStatistics LayerCollector::finish() {
  add_waiting_patches();
  waiting_ = {};
  const auto means_of = [](const std::vector<double>& sums, int64_t count) {
    std::vector<float> means(sums.size());
    std::ranges::transform(sums, means.begin(), [&](double sum) { return static_cast<float>(sum / count); });
    return means;
  };
  moments_.means = means_of(sums_, moments_.patches);
  for (Matrix& segment : moments_.segments) {
    for (float& sum : segment.values) sum /= static_cast<float>(moments_.patches);
  }
  return {peaks_, means_of(totals_, pixels_), means_of(magnitudes_, pixels_), means_of(squares_, pixels_),
          std::move(moments_)};
}

}  // namespace edgewise
