#include <cmath>

#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {
namespace {

NodeAttributes resize_attributes(OnnxWriter& w, const ops::Resize::Method& method) {
  NodeAttributes attributes = {{"mode", word_of(method.interpolation)},
                               {"coordinate_transformation_mode", word_of(method.coordinates)}};
  if (method.coordinates == ops::Coordinates::kHalfPixelSymmetric) w.need_opset(19);
  if (method.coordinates == ops::Coordinates::kCrop)
    attributes.emplace_back("extrapolation_value", method.fill);
  if (method.interpolation == ops::Interpolation::kNearest) {
    attributes.emplace_back("nearest_mode", word_of(method.nearest));
    return attributes;
  }
  const bool is_cubic = method.interpolation == ops::Interpolation::kCubic;
  if (is_cubic) attributes.emplace_back("cubic_coeff_a", method.cubic_coefficient);
  // exclude_outside has no effect on a plain linear filter, and ONNX Runtime refuses it there.
  if (method.exclude_outside && (is_cubic || method.antialias))
    attributes.emplace_back("exclude_outside", int64_t{1});
  if (method.antialias) {
    w.need_opset(18);
    attributes.emplace_back("antialias", int64_t{1});
  }
  return attributes;
}

Name resized_sizes(OnnxWriter& w, const ops::Resize& op) {
  if (!w.dynamic_batch() || op.changes(0)) return w.list(op.shape);
  const Name batch = w.add("Gather", {w.add("Shape", {w.input()}), w.list({0})});
  return w.add("Concat", {batch, w.list({op.shape.begin() + 1, op.shape.end()})}, {{"axis", int64_t{0}}});
}

// How a Resize node states its output size.
enum class SizeForm { kScales, kSizes, kAspectRatio };

// Scales keep the batch dynamic at no cost. But engines floor the scaled sizes in different precisions, so an
// unambiguous form is preferred to fractional scales.
SizeForm size_form(const ops::Resize& op, const Shape& input, const Axes& axes) {
  bool is_whole = op.method.coordinates != ops::Coordinates::kCrop;
  bool all_are_ratios = true, one_is_ratio = false, keeps_aspect = true;
  for (const int64_t axis : axes) {
    const auto from = static_cast<float>(input[axis]), to = static_cast<float>(op.shape[axis]);
    const float scale = op.scales[axis];
    is_whole = is_whole && scale >= 1 && scale == std::floor(scale);
    all_are_ratios = all_are_ratios && scale == to / from;
    one_is_ratio = one_is_ratio || scale == to / from;
    keeps_aspect = keeps_aspect && scale == op.scales[axes[0]] && std::round(scale * from) == to;
  }
  if (is_whole) return SizeForm::kScales;
  if (all_are_ratios) return SizeForm::kSizes;
  return keeps_aspect && one_is_ratio ? SizeForm::kAspectRatio : SizeForm::kScales;
}

Name cropped_region(OnnxWriter& w, const ops::Resize& op, const Axes& axes) {
  if (op.method.coordinates != ops::Coordinates::kCrop) return "";
  std::vector<float> region;
  for (const std::vector<float>* edges : {&op.starts, &op.ends}) {
    for (const int64_t axis : axes) region.push_back((*edges)[axis]);
  }
  return w.constant(Tensor::list(region));
}

}  // namespace

Written write(OnnxWriter& w, const ops::Resize& op) {
  const Shape& input = w.type().shape;
  const Axes all = ops::identity_order(w.type().rank());
  Axes axes = all;
  std::erase_if(axes, [&](int64_t axis) { return !op.changes(axis); });
  if (axes.empty()) return w.add("Identity", {w.input()});
  NodeAttributes attributes = resize_attributes(w, op.method);
  const SizeForm form = size_form(op, input, axes);
  if (form == SizeForm::kScales)
    return w.add("Resize", {w.input(), "", w.constant(Tensor::list(op.scales))}, attributes);
  if (form == SizeForm::kSizes)
    return w.add("Resize", {w.input(), cropped_region(w, op, all), "", resized_sizes(w, op)}, attributes);

  Shape bounds;  // a length that was rounded down must not set the scale
  for (const int64_t axis : axes)
    bounds.push_back(op.shape[axis] + (static_cast<float>(op.shape[axis]) / input[axis] < op.scales[axis]));
  w.need_opset(18);
  attributes.emplace_back("axes", axes);
  attributes.emplace_back("keep_aspect_ratio_policy", std::string("not_larger"));
  return w.add("Resize", {w.input(), cropped_region(w, op, axes), "", w.list(bounds)}, attributes);
}

Written write(OnnxWriter& w, const ops::GridSample& op) {
  assert(op.layout == ops::Layout::kChannelsFirst);
  w.need_opset(w.type().rank() == 4 ? 16 : 20);
  const bool is_prefixed = w.opset() < 20 && op.interpolation != ops::Interpolation::kNearest;
  return w.add("GridSample", {w.input(0), w.input(1)},
               {{"mode", (is_prefixed ? "bi" : "") + word_of(op.interpolation)},
                {"padding_mode", word_of(op.outside)},
                {"align_corners", int64_t{op.align_corners}}});
}

Written write(OnnxWriter& w, const ops::RoiAlign& op) {
  assert(op.layout == ops::Layout::kChannelsFirst);
  w.need_opset(16);
  return w.add(
      "RoiAlign", {w.input(0), w.input(1), w.input(2)},
      {{"coordinate_transformation_mode", std::string(op.half_pixel ? "half_pixel" : "output_half_pixel")},
       {"mode", std::string(op.maximum ? "max" : "avg")},
       {"output_height", op.height},
       {"output_width", op.width},
       {"sampling_ratio", op.samples},
       {"spatial_scale", op.scale}});
}

Written write(OnnxWriter& w, const ops::ConvTranspose& op) {
  assert(op.geometry.layout == ops::Layout::kChannelsFirst);
  NodeAttributes attributes = window_attributes(op.geometry.window);
  attributes.emplace_back("group", op.geometry.groups);
  attributes.emplace_back("output_padding", Shape{op.extra_rows, op.extra_columns});
  return w.add("ConvTranspose", {w.input(0), w.input(1), w.input(2)}, attributes);
}

}  // namespace edgewise::formats
