#include "engine/ops/resample.h"

#include <cmath>

#include "engine/ops/checks.h"

namespace edgewise::ops {

Resize Resize::permuted(const Axes& order) const {
  Resize result = *this;
  for (size_t i = 0; i < order.size(); ++i) {
    result.shape[i] = shape[order[i]];
    result.scales[i] = scales[order[i]];
    result.starts[i] = starts[order[i]];
    result.ends[i] = ends[order[i]];
  }
  return result;
}

void Resize::fields(FieldVisitor& visit) {
  visit("shape", shape);
  visit("scales", scales);
  visit("starts", starts);
  visit("ends", ends);
  visit("interpolation", method.interpolation);
  visit("coordinates", method.coordinates);
  visit("nearest", method.nearest);
  visit("cubic_coefficient", method.cubic_coefficient);
  visit("exclude_outside", method.exclude_outside);
  visit("antialias", method.antialias);
  visit("fill", method.fill);
}

Result<TensorType> Resize::infer(const TensorTypes& inputs) const {
  const TensorType& input = inputs[0];
  if (method.interpolation != Interpolation::kNearest) EW_TRY(expect_float(input));
  for (const size_t count : {shape.size(), scales.size(), starts.size(), ends.size()}) {
    if (count != input.shape.size()) return invalid("the resize does not have the axes of {}", input);
  }
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    const int64_t from = input.shape[axis], to = shape[axis];
    if (!changes(axis) && from == to) continue;
    if (from > kMaxAxisSize || to > kMaxAxisSize)
      return unsupported("a resized axis is over the limit of {} elements", kMaxAxisSize);
    // A filter's width follows the scale, so this also bounds the number of taps.
    const double scaled = static_cast<double>(scales[axis]) * from;
    if (!changes(axis) || !(std::abs(scaled - to) <= 2) || (to != 0 && scaled < 0.25))
      return invalid("a scale of {} does not take {} elements to {}", scales[axis], from, to);
  }
  return TensorType{input.dtype, shape};
}

void GridSample::fields(FieldVisitor& visit) {
  visit("interpolation", interpolation);
  visit("outside", outside);
  visit("align_corners", align_corners);
  visit("layout", layout);
}

Result<TensorType> GridSample::infer(const TensorTypes& inputs) const {
  const TensorType &x = inputs[0], &grid = inputs[1];
  EW_TRY(expect_float(x));
  EW_TRY(expect_float(grid));
  const int64_t axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank() || grid.shape[0] != x.shape[0] || grid.shape.back() != axes)
    return invalid("grid {} does not fit input {}", grid, x);
  if (axes > kMaxAxes) return unsupported("sampling along {} axes is not supported", axes);
  const bool is_last = layout == Layout::kChannelsLast;
  if (x.extent(is_last ? 1 : 2, x.rank() - is_last) == 0) return invalid("{} has nothing to sample", x);
  Shape shape(grid.shape.begin(), grid.shape.end() - 1);
  shape.insert(is_last ? shape.end() : shape.begin() + 1, is_last ? x.shape.back() : x.shape[1]);
  return TensorType{x.dtype, shape};
}

void RoiAlign::fields(FieldVisitor& visit) {
  visit("height", height);
  visit("width", width);
  visit("samples", samples);
  visit("scale", scale);
  visit("half_pixel", half_pixel);
  visit("maximum", maximum);
  visit("layout", layout);
}

Result<TensorType> RoiAlign::infer(const TensorTypes& inputs) const {
  const TensorType& x = inputs[kInput];
  EW_TRY(expect_float(x));
  const ImageShape image = EW_TRY(ImageShape::of(x, layout));
  if (image.height == 0 || image.width == 0) return invalid("{} has nothing to sample", x);
  const int64_t count = inputs[kImages].elements();
  EW_TRY(expect_type("the boxes", inputs[kBoxes], {x.dtype, {count, 4}}));
  EW_TRY(expect_type("the boxes' images", inputs[kImages], {DType::kInt64, {count}}));
  if (samples < 0 || samples > kMaxSamples)
    return invalid("a sampling ratio of {} is outside 0 to {}", samples, kMaxSamples);
  return TensorType{x.dtype, ImageShape{count, height, width, image.channels}.in(layout)};
}

}  // namespace edgewise::ops
