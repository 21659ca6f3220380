#include "compiler/analysis/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace edgewise::analysis {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Sums are taken from `origin`, a value of the tensor, so that a small spread around a large mean survives.
// They are wider than the elements, so that no square overflows.
template <class Real>
struct Moments {
  using Sum = std::conditional_t<std::is_same_v<Real, float>, double, long double>;

  Real min = kInfinity, max = -kInfinity;
  Sum sum = 0, squares = 0;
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

template <class Real>
Moments<Real> moments_one_by_one(std::span<const Real> run, typename Moments<Real>::Sum origin) {
  Moments<Real> moments;
  for (const Real x : run) {
    moments.add(std::isfinite(x) ? Moments<Real>{x, x, x - origin, (x - origin) * (x - origin)}
                                 : Moments<Real>{.nans = std::isnan(x), .infinities = std::isinf(x)});
  }
  return moments;
}

Moments<double> moments_of(std::span<const double> run, double origin) {
  return moments_one_by_one(run, origin);
}

// Compilers will not reorder a float sum by themselves, so the lanes are spelled out.
Moments<float> moments_of(std::span<const float> run, double origin) {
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
  Moments<float> moments = moments_one_by_one(run.subspan(whole), origin);
  moments.add({std::min({min[0], min[1], min[2], min[3]}), std::max({max[0], max[1], max[2], max[3]}),
               sum[0] + sum[1], squares[0] + squares[1]});
  return moments;
}

template <class Real>
Statistics summarize_as(const Tensor& tensor, const std::optional<Channels>& channels) {
  const std::span<const Real> values = tensor.values<Real>();
  const double origin = !values.empty() && std::isfinite(values[0]) ? values[0] : 0;
  const Shape &shape = tensor.shape(), strides = strides_of(shape);
  const auto [axis, groups, group_axis] = channels.value_or(Channels{});
  std::vector<double> peaks(channels && !values.empty() ? shape[axis] * groups : 0);
  // A run lies within one channel or, where channels are innermost, goes across all those of a group.
  const bool goes_across = channels && strides[axis] == 1 && group_axis <= axis;
  const int64_t length = !channels     ? tensor.elements()
                         : goes_across ? shape[axis]
                                       : strides[std::max(axis, group_axis)];
  Moments<Real> total;
  for (int64_t start = 0; start < std::ssize(values); start += length) {
    const std::span<const Real> run = values.subspan(start, length);
    const Moments<Real> moments = moments_of(run, origin);
    total.add(moments);
    if (!channels) continue;
    const int64_t group = start / strides[group_axis] % shape[group_axis] / (shape[group_axis] / groups);
    double* const peak = &peaks[group * shape[axis] + start / strides[axis] % shape[axis]];
    if (goes_across) {
      for (int64_t i = 0; i < length; ++i) peak[i] = std::max<double>(peak[i], std::abs(run[i]));
    } else {
      *peak = std::max<double>({*peak, -moments.min, moments.max});
    }
  }
  const auto count = static_cast<double>(std::ssize(values) - total.nans - total.infinities);
  if (count == 0) return {.nans = total.nans, .infinities = total.infinities};
  const auto shift = total.sum / count, variance = total.squares / count - shift * shift;
  return {total.min,
          total.max,
          static_cast<double>(origin + shift),
          variance > 0 ? static_cast<double>(std::sqrt(variance)) : 0,
          total.nans,
          total.infinities,
          std::move(peaks)};
}

}  // namespace

Statistics summarize(const Tensor& tensor, const std::optional<Channels>& channels) {
  if (tensor.dtype() == DType::kFloat64) return summarize_as<double>(tensor, channels);
  return summarize_as<float>(tensor.converted(DType::kFloat32), channels);
}

}  // namespace edgewise::analysis
