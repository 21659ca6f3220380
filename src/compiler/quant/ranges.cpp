#include "compiler/quant/ranges.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/float8.h"

namespace edgewise {
namespace {

using Bins = std::vector<Histogram::Bin>;

Range within(const Range& range, double magnitude) {
  return {std::max(range.low, -static_cast<float>(magnitude)),
          std::min(range.high, static_cast<float>(magnitude))};
}

double total_of(const Bins& bins) {
  return std::accumulate(bins.begin(), bins.end(), 0.0,
                         [](double sum, const Histogram::Bin& bin) { return sum + bin.count; });
}

// The magnitude that no more than so many values exceed.
float cut_of(const Bins& bins, double allowance) {
  size_t first = 0, last = bins.size() - 1;
  for (; first < last;) {
    const bool is_low = -bins[first].low > bins[last].high;
    if ((allowance -= bins[is_low ? first : last].count) < 0) break;
    is_low ? ++first : --last;
  }
  return std::max(-bins[first].low, bins[last].high);
}

Range by_percentile(const Histogram& histogram, bool has_offsets, double percentile) {
  const Bins& bins = histogram.bins;
  const double allowance = total_of(bins) * (100 - percentile) / 100;
  if (!has_offsets || bins.front().low >= 0 || bins.back().high <= 0)
    return within(histogram.range, cut_of(bins, allowance));
  const auto positive = std::ranges::find_if(bins, [](const Histogram::Bin& bin) { return bin.low > 0; });
  return {-cut_of({bins.begin(), positive}, allowance / 2), cut_of({positive, bins.end()}, allowance / 2)};
}

double squared_error(const Bins& bins, const ActivationGrid& grid, double clipping_weight) {
  const double rounding = static_cast<double>(grid.scale) * grid.scale / 12;
  double sum = 0;
  for (const Histogram::Bin& bin : bins) {
    const double x = bin.middle(), beyond = std::max({grid.covered.low - x, x - grid.covered.high, 0.0});
    sum += bin.count * (beyond > 0 ? clipping_weight * beyond * beyond : std::min(rounding, x * x));
  }
  return sum;
}

Range by_squared_error(const Histogram& histogram, const GridFormat& format, double clipping_weight) {
  constexpr int kCandidates = 128;
  Range best = histogram.range;
  double least = squared_error(histogram.bins, format.covering(best), clipping_weight);
  const auto search = [&](const auto& shrunk) {
    for (int i = 1; i < kCandidates; ++i) {
      const Range range = shrunk(std::exp2(-i / 24.0f));
      if (const double error = squared_error(histogram.bins, format.covering(range), clipping_weight);
          error < least)
        std::tie(best, least) = std::pair(range, error);
    }
  };
  search([&](float share) { return within(histogram.range, share * histogram.range.magnitude()); });
  if (!format.has_offsets) return best;
  search([&](float share) { return Range{share * histogram.range.low, best.high}; });
  search([&](float share) { return Range{best.low, share * histogram.range.high}; });
  return best;
}

// Counts of the magnitudes in equal bins up to `end`.
std::vector<double> in_equal_bins(const Bins& bins, double end, int64_t count) {
  std::vector<double> counts(count);
  for (const Histogram::Bin& bin : bins) {
    const double low = std::min(std::abs(bin.low), std::abs(bin.high)) / end * count,
                 high = std::max(std::abs(bin.low), std::abs(bin.high)) / end * count;
    const auto first = std::min(static_cast<int64_t>(low), count - 1),
               last = std::min(static_cast<int64_t>(high), count - 1);
    for (int64_t i = first; i <= last; ++i)
      counts[i] += first == last ? bin.count
                                 : bin.count * (std::min<double>(high, i + 1) - std::max<double>(low, i)) /
                                       (high - low);
  }
  return counts;
}

// Of the first `kept` bins, with the rest added to the last of them, from the same with each level's bins
// evened out.
double divergence(const std::vector<double>& counts, int64_t kept,
                  const std::function<int64_t(double share)>& level_of) {
  const double inside = std::accumulate(counts.begin(), counts.begin() + kept, 0.0),
               total = std::accumulate(counts.begin() + kept, counts.end(), inside);
  double sum = 0;
  for (int64_t first = 0, end = 0; first < kept; first = end) {
    double mass = 0, occupied = 0;
    for (const int64_t level = level_of((first + 0.5) / kept);
         end < kept && level_of((end + 0.5) / kept) == level; ++end) {
      mass += counts[end];
      occupied += counts[end] > 0;
    }
    for (int64_t i = first; i < end; ++i) {
      const double p = counts[i] + (i == kept - 1 ? total - inside : 0),
                   q = std::max(mass / std::max(occupied, 1.0), 1e-4);
      if (p > 0) sum += p / total * std::log(p / total / (q / inside));
    }
  }
  return sum;
}

// Values that repeat, as pixels and saturated activations do, make a deep cut look cheap. So it never goes
// past a percentile.
Range by_entropy(const Histogram& histogram, const GridFormat& format) {
  constexpr int64_t kEqualBins = 2048, kStride = 8;
  constexpr double kMostClipped = 1e-3;
  const double end = histogram.range.magnitude(),
               floor = cut_of(histogram.bins, total_of(histogram.bins) * kMostClipped);
  const std::vector<double> counts = in_equal_bins(histogram.bins, end, kEqualBins);
  double best = end, least = INFINITY;
  for (int64_t kept = kEqualBins; kept >= kEqualBins / 16 && kept * end / kEqualBins >= floor;
       kept -= kStride) {
    const double cut = kept * end / kEqualBins,
                 steps = cut / format.covering(within(histogram.range, cut)).scale;
    const double loss = divergence(counts, kept, [&](double share) -> int64_t {
      return format.numbers == Numbers::kFloat8 ? ops::Float8::from(static_cast<float>(share * steps))
                                                : std::llrint(share * steps);
    });
    if (loss < least) std::tie(best, least) = std::pair(cut, loss);
  }
  return within(histogram.range, best);
}

}  // namespace

ActivationGrid GridFormat::covering(const Range& range) const {
  using Levels = QuantTarget::Levels;
  const auto scale_for = [](double width, double steps) {
    return width == 0 ? 1 : std::max(static_cast<float>(width / steps), kSmallestScale);
  };
  if (numbers == Numbers::kFloat8)
    return {numbers, scale_for(range.magnitude(), ops::Float8::kLargest), 0, DType::kUint8, range};
  const bool is_wide = numbers == Numbers::kInt16;
  const int32_t top = is_wide ? 65535 : 255, half = top / 2;
  const DType unsigned_type = is_wide ? DType::kUint16 : DType::kUint8;
  if (levels != Levels::kSigned && (has_offsets || range.low == 0)) {
    const float scale = scale_for(static_cast<double>(range.high) - range.low, top);
    const auto zero_point = static_cast<int32_t>(std::lrint(-range.low / scale));
    return {numbers, scale, zero_point, unsigned_type, {-zero_point * scale, (top - zero_point) * scale}};
  }
  const float scale = scale_for(range.magnitude(), half);
  const Range covered{-(half + 1) * scale, half * scale};
  if (levels == Levels::kUnsigned) return {numbers, scale, half + 1, unsigned_type, covered};
  return {numbers, scale, 0, is_wide ? DType::kInt16 : DType::kInt8, covered};
}

Range choose_range(const Histogram& histogram, const RangeChoice& choice, const GridFormat& format) {
  if (histogram.bins.empty() || choice.rule == RangeRule::kMax) return histogram.range;
  if (choice.rule == RangeRule::kPercentile)
    return by_percentile(histogram, format.has_offsets, choice.percentile);
  return choice.rule == RangeRule::kMse ? by_squared_error(histogram, format, choice.clipping_weight)
                                        : by_entropy(histogram, format);
}

}  // namespace edgewise
