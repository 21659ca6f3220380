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

// The smallest magnitude that at most `allowance` values exceed.
float threshold_of(const Bins& bins, double allowance) {
  size_t first = 0, last = bins.size() - 1;
  for (; first < last;) {
    const bool is_low = -bins[first].low > bins[last].high;
    if ((allowance -= bins[is_low ? first : last].count) < 0) break;
    is_low ? ++first : --last;
  }
  return std::max(-bins[first].low, bins[last].high);
}

Range by_percentile(const Histogram& histogram, bool is_asymmetric, double percentile) {
  const Bins& bins = histogram.bins;
  const double allowance = total_of(bins) * (100 - percentile) / 100;
  if (!is_asymmetric || bins.front().low >= 0 || bins.back().high <= 0)
    return within(histogram.range, threshold_of(bins, allowance));
  const auto positive = std::ranges::find_if(bins, [](const Histogram::Bin& bin) { return bin.low > 0; });
  return {-threshold_of({bins.begin(), positive}, allowance / 2),
          threshold_of({positive, bins.end()}, allowance / 2)};
}

Range by_squared_error(const Histogram& histogram, const ActivationFormat& format, double clipping_weight) {
  constexpr int kCandidates = 128;
  Range best = histogram.range;
  double min_error = squared_error(histogram.bins, format.params_for(best), clipping_weight);
  const auto search = [&](const auto& shrunk) {
    for (int i = 1; i < kCandidates; ++i) {
      const Range range = shrunk(std::exp2(-i / 24.0f));
      if (const double error = squared_error(histogram.bins, format.params_for(range), clipping_weight);
          error < min_error)
        std::tie(best, min_error) = std::pair(range, error);
    }
  };
  search([&](float fraction) { return within(histogram.range, fraction * histogram.range.magnitude()); });
  if (!format.is_asymmetric) return best;
  search([&](float fraction) { return Range{fraction * histogram.range.low, best.high}; });
  search([&](float fraction) { return Range{best.low, fraction * histogram.range.high}; });
  return best;
}

// The mean distance of the outermost values from the innermost of them, which is the scale of an exponential
// tail. The bins run from the outside in.
float tail_scale(const Bins& bins) {
  constexpr double kValues = 16;
  double count = 0, sum = 0;
  for (const Histogram::Bin& bin : bins) {
    const double taken = std::min(bin.count, kValues - count);
    sum += taken * bin.middle();
    if ((count += taken) == kValues) return static_cast<float>(std::abs(sum / kValues - bin.middle()));
  }
  return 0;
}

// As many new samples would have about one value past each end. That matters in a small tensor, such as a
// classifier's input, where it is a large part of a sample.
Histogram with_unseen_tails(Histogram histogram) {
  // Points that stand for an exponential distribution of scale 1, and their probabilities.
  constexpr std::pair<float, double> kTail[] = {{0.3f, 0.5}, {1.1f, 0.3}, {2.6f, 0.2}};
  const Range seen = histogram.range;
  const float below = seen.low < 0 ? tail_scale(histogram.bins) : 0,
              above = seen.high > 0 ? tail_scale(Bins(histogram.bins.rbegin(), histogram.bins.rend())) : 0;
  for (const auto& [distance, count] : kTail) {
    const float low = seen.low - distance * below, high = seen.high + distance * above;
    histogram.bins.insert(histogram.bins.begin(), {low, low, count});
    histogram.bins.push_back({high, high, count});
    histogram.range = {low, high};
  }
  return histogram;
}

// Rebins the absolute values into `count` equal bins up to `end`.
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

// The KL divergence between the first `kept` bins, with the clipped mass added to the last, and the same bins
// after quantization, which spreads each quantized value's mass evenly.
double divergence(const std::vector<double>& counts, int64_t kept,
                  const std::function<int64_t(double fraction)>& quantize) {
  const double inside = std::accumulate(counts.begin(), counts.begin() + kept, 0.0),
               total = std::accumulate(counts.begin() + kept, counts.end(), inside);
  double sum = 0;
  for (int64_t first = 0, end = 0; first < kept; first = end) {
    double mass = 0, occupied = 0;
    for (const int64_t bucket = quantize((first + 0.5) / kept);
         end < kept && quantize((end + 0.5) / kept) == bucket; ++end) {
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

// Entropy calibration. Repeated values, such as pixels and saturated activations, make heavy clipping look
// cheap, so the threshold never drops below a percentile.
Range by_entropy(const Histogram& histogram, const ActivationFormat& format) {
  constexpr int64_t kEqualBins = 2048, kStride = 8;
  constexpr double kMaxClipped = 1e-3;
  const double end = histogram.range.magnitude(),
               floor = threshold_of(histogram.bins, total_of(histogram.bins) * kMaxClipped);
  const std::vector<double> counts = in_equal_bins(histogram.bins, end, kEqualBins);
  double best = end, min_error = INFINITY;
  for (int64_t kept = kEqualBins; kept >= kEqualBins / 16 && kept * end / kEqualBins >= floor;
       kept -= kStride) {
    const double threshold = kept * end / kEqualBins,
                 quantized_max = threshold / format.params_for(within(histogram.range, threshold)).scale;
    const double loss = divergence(counts, kept, [&](double fraction) -> int64_t {
      return format.type == QuantType::kFloat8
                 ? ops::Float8::from(static_cast<float>(fraction * quantized_max))
                 : std::llrint(fraction * quantized_max);
    });
    if (loss < min_error) std::tie(best, min_error) = std::pair(threshold, loss);
  }
  return within(histogram.range, best);
}

Range by_method(const Histogram& histogram, const RangeChoice& choice, const ActivationFormat& format) {
  if (choice.rule == CalibrationMethod::kMax) return histogram.range;
  if (choice.rule == CalibrationMethod::kPercentile)
    return by_percentile(histogram, format.is_asymmetric, choice.percentile);
  return choice.rule == CalibrationMethod::kMse ? by_squared_error(histogram, format, choice.clipping_weight)
                                                : by_entropy(histogram, format);
}

}  // namespace

QuantParams ActivationFormat::params_for(const Range& range) const {
  using Signedness = QuantTarget::Signedness;
  const auto scale_for = [](double width, double quantized_max) {
    return width == 0 ? 1 : std::max(static_cast<float>(width / quantized_max), kSmallestScale);
  };
  if (type == QuantType::kFloat8)
    return {type, scale_for(range.magnitude(), ops::Float8::kLargest), 0, DType::kUint8, range};
  const bool is_16_bit = type == QuantType::kInt16;
  const int32_t top = is_16_bit ? 65535 : 255, half = top / 2;
  const DType unsigned_type = is_16_bit ? DType::kUint16 : DType::kUint8;
  if (signedness != Signedness::kSigned && (is_asymmetric || range.low == 0)) {
    const float scale = scale_for(static_cast<double>(range.high) - range.low, top);
    const auto zero_point = static_cast<int32_t>(std::lrint(-range.low / scale));
    return {type, scale, zero_point, unsigned_type, {-zero_point * scale, (top - zero_point) * scale}};
  }
  const float scale = scale_for(range.magnitude(), half);
  const Range covered{-(half + 1) * scale, half * scale};
  if (signedness == Signedness::kUnsigned) return {type, scale, half + 1, unsigned_type, covered};
  return {type, scale, 0, is_16_bit ? DType::kInt16 : DType::kInt8, covered};
}

double squared_error(const Bins& bins, const QuantParams& params, double clipping_weight) {
  const double rounding = static_cast<double>(params.scale) * params.scale / 12;
  double sum = 0;
  for (const Histogram::Bin& bin : bins) {
    const double x = bin.middle(), beyond = std::max({params.covered.low - x, x - params.covered.high, 0.0});
    sum += bin.count * (beyond > 0 ? clipping_weight * beyond * beyond : std::min(rounding, x * x));
  }
  return sum;
}

Range choose_range(const Histogram& histogram, const RangeChoice& choice, const ActivationFormat& format) {
  if (histogram.bins.empty()) return histogram.range;
  Range range = by_method(histogram, choice, format);
  if (!choice.extrapolates) return range;
  const Range wider = by_squared_error(with_unseen_tails(histogram), format, 1);
  if (wider.low < histogram.range.low) range.low = wider.low;
  if (wider.high > histogram.range.high) range.high = wider.high;
  return range;
}

}  // namespace edgewise
