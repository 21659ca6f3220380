#include "analysis/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace edgewise::analysis {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Sums are taken from `origin`, a value of the tensor, so that a small spread around a large mean survives.
struct Moments {
  float min = kInfinity, max = -kInfinity;
  double sum = 0, squares = 0;
  int64_t nans = 0, infinities = 0;

  void add(const Moments& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    sum += other.sum;
    squares += other.squares;
    nans += other.nans;
    infinities += other.infinities;
  }
};

Moments moments_one_by_one(std::span<const float> run, double origin) {
  Moments moments;
  for (const float x : run) {
    moments.add(std::isfinite(x) ? Moments{x, x, x - origin, (x - origin) * (x - origin)}
                                 : Moments{.nans = std::isnan(x), .infinities = std::isinf(x)});
  }
  return moments;
}

// Compilers will not reorder a float sum by themselves, so the lanes are spelled out.
Moments moments_of(std::span<const float> run, double origin) {
  constexpr size_t kLanes = 4;
  using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
  using Doubles = double __attribute__((vector_size(2 * sizeof(double))));
  Floats min = Floats{} + kInfinity, max = -min;
  Doubles sum{}, squares{};
  const size_t whole = run.size() / kLanes * kLanes;
  const float* const values = run.data();
  for (size_t i = 0; i < whole; i += kLanes) {
    Floats x;
    std::memcpy(&x, values + i, sizeof x);
    min = x < min ? x : min;
    max = x > max ? x : max;
    const Doubles low = Doubles{x[0], x[1]} - origin, high = Doubles{x[2], x[3]} - origin;
    sum += low + high;
    squares += low * low + high * high;
  }
  if (!std::isfinite(squares[0] + squares[1])) return moments_one_by_one(run, origin);
  Moments moments = moments_one_by_one(run.subspan(whole), origin);
  moments.add({std::min({min[0], min[1], min[2], min[3]}), std::max({max[0], max[1], max[2], max[3]}),
               sum[0] + sum[1], squares[0] + squares[1]});
  return moments;
}

}  // namespace

Statistics summarize(const Tensor& tensor, std::optional<int64_t> channel_axis) {
  const std::span<const float> values = tensor.values<float>();
  const double origin = !values.empty() && std::isfinite(values[0]) ? values[0] : 0;
  const TensorType& type = tensor.type();
  std::vector<float> peaks(channel_axis && !values.empty() ? type.shape[*channel_axis] : 0);
  // A run lies within one channel or, where channels are innermost, goes across them all.
  const size_t inner = channel_axis ? type.extent(*channel_axis + 1, type.rank()) : values.size();
  const bool goes_across = channel_axis && inner == 1;
  const size_t length = goes_across ? peaks.size() : inner;
  Moments total;
  for (size_t start = 0; start < values.size(); start += length) {
    const std::span<const float> run = values.subspan(start, length);
    const Moments moments = moments_of(run, origin);
    total.add(moments);
    if (goes_across) {
      for (size_t i = 0; i < length; ++i) peaks[i] = std::max(peaks[i], std::abs(run[i]));
    } else if (channel_axis) {
      float& peak = peaks[start / length % peaks.size()];
      peak = std::max({peak, -moments.min, moments.max});
    }
  }
  const auto count = static_cast<double>(std::ssize(values) - total.nans - total.infinities);
  if (count == 0) return {NAN, NAN, NAN, NAN, total.nans, total.infinities};
  const double shift = total.sum / count, variance = std::max(total.squares / count - shift * shift, 0.0);
  return {total.min,  total.max,        origin + shift,  std::sqrt(variance),
          total.nans, total.infinities, std::move(peaks)};
}

}  // namespace edgewise::analysis
