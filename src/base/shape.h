// Sizes are checked once, where they enter: a type that has passed check() is small enough that products of
// its dimensions, times a few million, still fit in 64 bits. Later code needs no overflow checks.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/error.h"

namespace edgewise {

using Shape = std::vector<int64_t>;  // outermost first; empty for a scalar
using Axes = std::vector<int64_t>;

inline constexpr int64_t kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 32;

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

// Saturating arithmetic on counts, which must not be negative.
int64_t saturating_add(int64_t a, int64_t b);
int64_t saturating_multiply(int64_t a, int64_t b);

int64_t product(std::span<const int64_t> dims);
// Row-major strides, in elements.
Shape strides_of(const Shape& shape);
// "1x3x224x224", or "scalar".
std::string format_shape(const Shape& shape);

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t elements() const { return product(shape); }
  int64_t bytes() const { return elements() * size_of(dtype); }
  // The number of elements in the axes [first, last).
  int64_t extent(int64_t first, int64_t last) const {
    return product(std::span(shape).subspan(first, last - first));
  }

  // Rejects negative dimensions and anything past kMaxRank or kMaxElements.
  Result<void> check() const;
  bool operator==(const TensorType&) const = default;
};

using TensorTypes = std::vector<TensorType>;

// "float32 1x3x224x224"
std::string format_type(const TensorType& type);

// An input or output of a model.
struct Port {
  std::string name;
  TensorType type;
};

}  // namespace edgewise

template <>
struct fmt::formatter<edgewise::DType> : fmt::formatter<fmt::string_view> {
  auto format(edgewise::DType dtype, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(edgewise::name_of(dtype), context);
  }
};

template <>
struct fmt::formatter<edgewise::TensorType> : fmt::formatter<fmt::string_view> {
  auto format(const edgewise::TensorType& type, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(edgewise::format_type(type), context);
  }
};
