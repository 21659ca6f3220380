#include "base/shape.h"

#include <algorithm>
#include <limits>

namespace edgewise {

int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<int64_t>::max() : sum;
}

int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  return __builtin_mul_overflow(a, b, &result) ? std::numeric_limits<int64_t>::max() : result;
}

int64_t product(std::span<const int64_t> dims) {
  int64_t result = 1;
  for (const int64_t dim : dims) result = saturating_multiply(result, dim);
  return result;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

std::string format_shape(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

std::string format_type(const TensorType& type) {
  return fmt::format("{} {}", type.dtype, format_shape(type.shape));
}

Result<void> TensorType::check() const {
  if (rank() > kMaxRank) return unsupported("a tensor has {} axes, over the limit of {}", rank(), kMaxRank);
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim < 0) return invalid("shape {} has a negative size", format_shape(shape));
    count = saturating_multiply(count, std::max<int64_t>(dim, 1));  // a zero must not hide a huge neighbour
  }
  if (count > kMaxElements) {
    return invalid("shape {} is over the limit of {} elements", format_shape(shape), kMaxElements);
  }
  return {};
}

}  // namespace edgewise
