#include <algorithm>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "compiler/formats/onnx/operators/windows.h"

namespace edgewise::formats {
namespace {

// How far a window reaches past the whole of an axis and its padding.
int64_t excess_of(const ops::WindowAxis& slide, int64_t extent) {
  return std::max<int64_t>(slide.reach() - extent - slide.pad_before - slide.pad_after, 0);
}

// ONNX's shape inference and ONNX Runtime round a negative travel toward zero. So a window that is too large
// by less than a stride has one position, and by less than two has none.
Result<Shape> pooled_shape(Shape shape, const std::vector<ops::WindowAxis>& slides, bool overhang) {
  for (size_t i = 0; i < slides.size(); ++i) {
    int64_t& extent = shape[2 + i];
    const int64_t excess = excess_of(slides[i], extent), count = 1 - excess / slides[i].stride;
    extent = excess > 0 && count >= 0 && extent > 0 ? count : EW_TRY(slides[i].positions(extent, overhang));
  }
  return shape;
}

// Makes a window that is too large fit its one position. An average that counts padding counts what lies
// past it too, in ONNX Runtime, only before opset 19.
void fit_window(ops::WindowAxis& slide, int64_t extent, const ops::PoolGeometry& geometry, int64_t opset) {
  const int64_t excess = excess_of(slide, extent);
  if (excess == 0 || geometry.overhang) return;
  if (geometry.count_padding && opset >= 19) {
    slide.size -= divide_up(excess, slide.dilation);
    slide.stride = std::max(slide.stride, slide.dilation);
  } else {
    slide.pad_after += excess;
  }
}

// Pooling over three or more axes is separable, so it runs along each axis in turn.
Operand pool_with_slides(OnnxNode& n, ValueId x, ops::Pool pool, const std::vector<ops::WindowAxis>& slides) {
  if (slides.size() <= 2) {
    pool.geometry.window = {slides[0], slides.size() == 2 ? slides[1] : ops::WindowAxis{}};
    return with_rank(n, n.add(pool, {with_two_axes(n, x)}), 2 + std::ssize(slides));
  }
  TensorType type = n.graph().type(x);
  for (int64_t axis = 2; axis < type.rank(); ++axis) {
    pool.geometry.window = {slides[axis - 2]};
    const Shape image = {1, type.extent(0, axis), type.shape[axis], type.extent(axis + 1, type.rank())};
    x = EW_TRY(n.add(pool, {n.reshape(x, image)}));
    type.shape[axis] = n.graph().shape(x)[2];
  }
  return n.reshape(x, type.shape);
}

template <ops::PoolKind kKind>
Operand lower_pool(OnnxNode& n) {
  n.ignore({"storage_order"});  // applies only to the indices
  // Floats hold every int8, so the result is exact.
  const Operand x = n.type().dtype == DType::kInt8 ? n.cast(n.input(), DType::kFloat32) : n.input();
  return n.cast(pooled(n, x, kKind), n.type().dtype);
}

template <ops::ReduceKind kKind>
Operand lower_global_pool(OnnxNode& n) {
  return pooled_globally(n, n.input(), kKind);
}

Operand to_power(OnnxNode& n, const Operand& x, double exponent) {
  return exponent == 1 ? x : n.binary(ops::BinaryKind::kPow, x, n.number(exponent, x));
}

Result<double> read_norm_order(OnnxNode& n) {
  const int64_t p = n.integer("p", 2);
  if (p < 1 || !is_float(n.type().dtype)) return invalid("{} has no norm of order {}", n.type(), p);
  return static_cast<double>(p);
}

// A sum is an average times the area, once the padding is wide enough to hold the last window.
Operand lower_lp_pool(OnnxNode& n) {
  const double p = EW_TRY(read_norm_order(n));
  std::vector<ops::WindowAxis> slides = EW_TRY(read_slides(n, n.shape()));
  const Shape shape = EW_TRY(pooled_shape(n.shape(), slides, n.flag("ceil_mode")));
  if (std::count(shape.begin() + 2, shape.end(), 0) > 0) return filled(n, 0, {n.type().dtype, shape});
  double area = 1;
  for (size_t i = 0; i < slides.size(); ++i) {
    ops::WindowAxis& slide = slides[i];
    const int64_t extent = n.shape()[2 + i], count = shape[2 + i];
    slide.pad_after = std::max(slide.pad_after, slide.start(count - 1) + slide.reach() - extent);
    area *= static_cast<double>(slide.size);
  }
  const ValueId powers = EW_TRY(to_power(n, n.unary(ops::UnaryKind::kAbs, n.input()), p));
  const ops::Pool average{ops::PoolKind::kAverage, {.count_padding = true}};
  return to_power(n, n.scale(pool_with_slides(n, powers, average, slides), area), 1 / p);
}

Operand lower_global_lp_pool(OnnxNode& n) {
  const double p = EW_TRY(read_norm_order(n));
  const Operand powers = to_power(n, n.unary(ops::UnaryKind::kAbs, n.input()), p);
  return to_power(n, pooled_globally(n, powers, ops::ReduceKind::kSum), 1 / p);
}

constexpr OnnxOperator kPooling[] = {
    {"AveragePool", {1, 1}, lower_pool<ops::PoolKind::kAverage>},
    {"GlobalAveragePool", {1, 1}, lower_global_pool<ops::ReduceKind::kMean>},
    {"GlobalLpPool", {1, 1}, lower_global_lp_pool},
    {"GlobalMaxPool", {1, 1}, lower_global_pool<ops::ReduceKind::kMax>},
    {"LpPool", {1, 1}, lower_lp_pool},
    {"MaxPool", {1, 1}, lower_pool<ops::PoolKind::kMax>, "nothing may read the indices"},
};

}  // namespace

Operand pooled(OnnxNode& n, const Operand& x, ops::PoolKind kind) {
  const ValueId input = EW_TRY(x);
  const ops::Pool pool{kind, {.overhang = n.flag("ceil_mode"), .count_padding = n.flag("count_include_pad")}};
  const TensorType& type = n.graph().type(input);
  std::vector<ops::WindowAxis> slides = EW_TRY(read_slides(n, type.shape));
  const Shape shape = EW_TRY(pooled_shape(type.shape, slides, pool.geometry.overhang));
  if (std::count(shape.begin() + 2, shape.end(), 0) > 0) return filled(n, 0, {type.dtype, shape});
  for (size_t i = 0; i < slides.size(); ++i)
    fit_window(slides[i], type.shape[2 + i], pool.geometry, n.opset());
  return pool_with_slides(n, input, pool, slides);
}

Operand pooled_globally(OnnxNode& n, const Operand& x, ops::ReduceKind kind) {
  const TensorType& type = n.graph().type(EW_TRY(x));
  if (type.rank() < 2) return invalid("the input {} has no channels", type);
  Axes axes = ops::identity_order(type.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  return n.add(ops::Reduce{kind, axes}, {x});
}

OnnxOperators pooling_operators() { return kPooling; }

}  // namespace edgewise::formats
