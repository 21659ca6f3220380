#include "evaluation/metrics/similarity.h"

#include <algorithm>
#include <cmath>

namespace edgewise {

void Similarity::add(const Tensor& actual, const Tensor& expected) {
  assert(actual.elements() == expected.elements());
  constexpr int64_t kBlock = 1024;
  double a[kBlock], e[kBlock];
  for (int64_t first = 0, total = actual.elements(); first < total; first += kBlock) {
    const int64_t count = std::min(kBlock, total - first);
    convert(&actual.bytes()[first * size_of(actual.dtype())], actual.dtype(), a, DType::kFloat64, count);
    convert(&expected.bytes()[first * size_of(expected.dtype())], expected.dtype(), e, DType::kFloat64,
            count);
    for (int64_t i = 0; i < count; ++i) {
      if (!std::isfinite(a[i]) || !std::isfinite(e[i])) {
        not_finite_ += a[i] != e[i] && !(std::isnan(a[i]) && std::isnan(e[i]));
        continue;
      }
      ++compared_;
      actual_power_ += a[i] * a[i];
      expected_power_ += e[i] * e[i];
      error_power_ += (a[i] - e[i]) * (a[i] - e[i]);
      product_ += a[i] * e[i];
      largest_error_ = std::max(largest_error_, std::abs(a[i] - e[i]));
    }
  }
  elements_ += actual.elements();
}

double Similarity::cosine() const {
  if (error_power_ == 0) return compared_ > 0 ? 1 : NAN;
  if (actual_power_ == 0 || expected_power_ == 0) return 0;
  return std::clamp(product_ / std::sqrt(actual_power_) / std::sqrt(expected_power_), -1.0, 1.0);
}

double Similarity::sqnr_db() const {
  return compared_ == 0      ? NAN
         : error_power_ == 0 ? INFINITY
                             : 10 * std::log10(expected_power_ / error_power_);
}

double Similarity::scale() const {
  return compared_ == 0 ? NAN : error_power_ == 0 ? 1 : std::sqrt(actual_power_ / expected_power_);
}

}  // namespace edgewise
