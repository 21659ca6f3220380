// Operators that resize an image, or sample it at computed positions.
#include <algorithm>
#include <cmath>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

using ops::Coordinates;
using ops::Nearest;
using ops::Resize;

Resize unchanged_size(const Shape& input, const Resize::Method& method) {
  const std::vector<float> zeros(input.size(), 0), ones(input.size(), 1);
  return {input, ones, zeros, ones, method};
}

Result<std::vector<float>> constant_reals(OnnxNode& n, size_t index, size_t count) {
  const Tensor tensor = EW_TRY(n.constant(index));
  if (tensor.elements() != count)
    return invalid("input {} must hold {} numbers, and is {}", index, count, tensor.type());
  return tensor.to_vector<float>();
}

// `length` is the scaled length, rounded as the caller's rule has it.
Result<void> set_scale(Resize& op, int64_t axis, float scale, float length) {
  if (!(scale > 0 && length <= kMaxElements)) return invalid("a scale of {} is out of range", scale);
  if (scale == 1) return {};
  op.scales[axis] = scale;
  op.shape[axis] = static_cast<int64_t>(length);
  return {};
}

Result<void> apply_scales(Resize& op, const Axes& axes, const std::vector<float>& scales) {
  if (scales.size() != axes.size())
    return invalid("the node has {} scales for {} axes", scales.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i)
    EW_TRY(set_scale(op, axes[i], scales[i], std::floor(scales[i] * op.shape[axes[i]])));
  return {};
}

Result<void> apply_sizes(Resize& op, const Axes& axes, const Shape& sizes, const std::string& policy) {
  if (sizes.size() != axes.size())
    return invalid("the node has {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<float> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = op.shape[axes[i]];
    if (sizes[i] < 0 || (from == 0 && sizes[i] != 0))
      return invalid("cannot resize {} elements to {}", from, sizes[i]);
    ratios.push_back(from == 0 ? 1 : static_cast<float>(sizes[i]) / from);
  }
  if (policy != "stretch" && policy != "not_larger" && policy != "not_smaller")
    return invalid("there is no keep_aspect_ratio_policy '{}'", policy);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (policy == "stretch") {
      op.scales[axes[i]] = ratios[i];
      op.shape[axes[i]] = sizes[i];
      continue;
    }
    const auto [smallest, largest] = std::minmax_element(ratios.begin(), ratios.end());
    const float scale = policy == "not_larger" ? *smallest : *largest;
    EW_TRY(set_scale(op, axes[i], scale, std::round(scale * op.shape[axes[i]])));
  }
  return {};
}

Result<Resize::Method> read_resize_method(OnnxNode& n) {
  Resize::Method method{.interpolation = EW_TRY(n.choice("mode", ops::Interpolation::kNearest)),
                        .nearest = EW_TRY(n.choice("nearest_mode", Nearest::kRoundPreferFloor)),
                        .cubic_coefficient = n.real("cubic_coeff_a", -0.75f),
                        .exclude_outside = n.flag("exclude_outside"),
                        .antialias = n.flag("antialias"),
                        .fill = n.real("extrapolation_value", 0)};
  const bool is_nearest = method.interpolation == ops::Interpolation::kNearest;
  if (is_nearest && method.antialias) return invalid("antialias needs the linear or the cubic mode");
  if (n.text("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn") {
    method.coordinates = EW_TRY(n.choice("coordinate_transformation_mode", Coordinates::kHalfPixel));
    return method;
  }
  // Opset 13 dropped this mode. It lies half an element past half_pixel, which another rounding makes up for.
  if (!is_nearest || (method.nearest != Nearest::kFloor && method.nearest != Nearest::kRoundPreferFloor))
    return unsupported("tf_half_pixel_for_nn is supported only for the nearest element, rounding down");
  method.nearest = method.nearest == Nearest::kFloor ? Nearest::kRoundPreferCeil : Nearest::kCeil;
  return method;
}

// These two modes divide by the output's length. Where scaling leaves a fraction, ONNX's reference keeps it,
// and ONNX Runtime and PyTorch drop it.
Result<void> refuse_fractional_lengths(const Resize& op, const Shape& input) {
  const Coordinates mode = op.method.coordinates;
  if (mode != Coordinates::kAlignCorners && mode != Coordinates::kCrop) return {};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const double length = static_cast<double>(op.scales[axis]) * input[axis];
    if (std::abs(length - op.shape[axis]) <= 2e-7 * length) continue;
    return unsupported("engines disagree on {} where a scaled length, here {:g}, is not whole", name_of(mode),
                       length)
        .hint("export it with sizes in place of scales");
  }
  return {};
}

// Quantized models interpolate 8-bit values. That is done in float, and rounded back.
Operand add_resize(OnnxNode& n, const Resize& op, ValueId x) {
  const DType dtype = n.graph().type(x).dtype;
  if (op.method.interpolation == ops::Interpolation::kNearest ||
      (dtype != DType::kUint8 && dtype != DType::kInt8))
    return n.add(op, {x});
  const Operand real = n.add(op, {n.cast(x, DType::kFloat32)});
  const ops::Clamp limits = dtype == DType::kUint8 ? ops::Clamp{0, 255} : ops::Clamp{-128, 127};
  return n.cast(n.add(ops::Unary::clamping(limits), {n.unary(ops::UnaryKind::kRound, real)}), dtype);
}

// Upsample, and Resize in opset 10. ONNX Runtime rounds up where an axis shrinks, and down where it grows.
Operand lower_upsample(OnnxNode& n) {
  Resize::Method method{EW_TRY(n.choice("mode", ops::Interpolation::kNearest)), Coordinates::kAsymmetric};
  const std::vector<float> scales = n.has(1) ? EW_TRY(constant_reals(n, 1, n.rank())) : n.reals("scales");
  ValueId x = n.input();
  for (const bool shrinks : {true, false}) {
    std::vector<float> some = scales;
    std::ranges::replace_if(
        some, [=](float scale) { return (scale < 1) != shrinks; }, 1.0f);
    method.nearest = shrinks ? Nearest::kCeil : Nearest::kFloor;
    Resize op = unchanged_size(n.graph().shape(x), method);
    EW_TRY(apply_scales(op, ops::identity_order(n.rank()), some));
    if (std::ranges::count(some, 1.0f) != n.rank()) x = EW_TRY(add_resize(n, op, x));
  }
  return x;
}

Operand lower_resize(OnnxNode& n) {
  if (n.opset() < 11) return lower_upsample(n);
  enum Input { kRegion = 1, kScales, kSizes };
  const auto is_given = [&](size_t index) { return n.has(index) && n.type(index).elements() > 0; };
  if (is_given(kScales) == is_given(kSizes)) return invalid("the node takes either scales or sizes");
  Resize op = unchanged_size(n.shape(), EW_TRY(read_resize_method(n)));
  const Axes axes = EW_TRY(resolve_axes(n.integers("axes", ops::identity_order(n.rank())), n.rank()));
  const std::string policy = n.text("keep_aspect_ratio_policy", "stretch");
  if (is_given(kSizes)) {
    EW_TRY(apply_sizes(op, axes, EW_TRY(n.constant_integers(kSizes)), policy));
  } else {
    EW_TRY(apply_scales(op, axes, EW_TRY(constant_reals(n, kScales, axes.size()))));
  }
  if (op.method.coordinates == Coordinates::kCrop) {
    if (is_given(kScales))
      return unsupported("tf_crop_and_resize is supported with sizes, and not with scales");
    const std::vector<float> region = EW_TRY(constant_reals(n, kRegion, 2 * axes.size()));
    for (size_t i = 0; i < axes.size(); ++i) {
      op.starts[axes[i]] = region[i];
      op.ends[axes[i]] = region[axes.size() + i];
    }
  }
  // A model from PyTorch gets PyTorch's behaviour.
  if (n.producer() != "pytorch") EW_TRY(refuse_fractional_lengths(op, n.shape()));
  return add_resize(n, op, n.input());
}

Operand lower_grid_sample(OnnxNode& n) {
  ops::GridSample op{.outside = EW_TRY(n.choice("padding_mode", ops::Outside::kZeros)),
                     .align_corners = n.flag("align_corners")};
  std::string mode = n.text("mode", "linear");
  if (mode.starts_with("bi")) mode.erase(0, 2);  // as it was before opset 20
  if (!parse_name(mode, op.interpolation)) return invalid("there is no mode '{}'", n.text("mode", ""));
  return n.add(op, {n.input(0), n.input(1)});
}

// The centres of `count` pixels, in GridSample's units.
Operand pixel_centres(OnnxNode& n, int64_t count, bool align_corners) {
  const double pitch = 2.0 / std::max<int64_t>(count - align_corners, 1);
  const Operand offsets = n.scale(as_real(n, count_up(n, count)), pitch);
  return n.cast(n.sum(offsets, n.number(align_corners ? -1 : pitch / 2 - 1, offsets)), n.type().dtype);
}

// Every pixel's (x, y, 1) or (x, y, z, 1), times each item's matrix.
Operand lower_affine_grid(OnnxNode& n) {
  const Shape size = EW_TRY(n.constant_integers(1));
  const int64_t axes = std::ssize(size) - 2;
  if (axes != 2 && axes != 3) return invalid("the size must have 4 or 5 axes");
  EW_TRY(ops::expect_float(n.type()));
  EW_TRY(ops::expect_type("theta", n.type(), {n.type().dtype, {size[0], axes, axes + 1}}));
  Shape pixels(size.begin() + 2, size.end());
  pixels.push_back(1);
  EW_TRY(TensorType{DType::kFloat32, pixels}.check());
  const bool align_corners = n.flag("align_corners");
  ValueIds columns;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const Operand centres = pixel_centres(n, pixels[axis], align_corners);
    columns.push_back(EW_TRY(n.add(ops::Expand{pixels}, {n.along_axis(centres, axis, axes + 1)})));
  }
  columns.push_back(EW_TRY(filled(n, 1, {n.type().dtype, pixels})));
  const ValueId points = EW_TRY(n.add_node(ops::Concat{axes}, columns))[0];
  const Operand grid = n.add(
      ops::MatMul{}, {n.reshape(points, {product(pixels), axes + 1}), n.transpose(n.input(), {0, 2, 1})});
  pixels.back() = axes;
  pixels.insert(pixels.begin(), size[0]);
  return n.reshape(grid, pixels);
}

Operand lower_roi_align(OnnxNode& n) {
  const std::string mode = n.text("mode", "avg");
  const std::string coordinates =
      n.text("coordinate_transformation_mode", n.opset() < 16 ? "output_half_pixel" : "half_pixel");
  if (mode != "avg" && mode != "max") return invalid("there is no mode '{}'", mode);
  if (coordinates != "half_pixel" && coordinates != "output_half_pixel")
    return invalid("there is no coordinate_transformation_mode '{}'", coordinates);
  const ops::RoiAlign op{.height = n.integer("output_height", 1),
                         .width = n.integer("output_width", 1),
                         .samples = n.integer("sampling_ratio", 0),
                         .scale = n.real("spatial_scale", 1),
                         .half_pixel = coordinates == "half_pixel",
                         .maximum = mode == "max"};
  return n.add(op, {n.input(0), n.input(1), n.input(2)});
}

constexpr OnnxOperator kResizes[] = {
    {"AffineGrid", {2, 2}, lower_affine_grid, "float32 and float16"},
    {"GridSample", {2, 2}, lower_grid_sample, "1-D to 3-D; float32 and float16"},
    {"Resize",
     {1, 4},
     lower_resize,
     "linear and cubic take float32, float16 and 8-bit integers; align_corners needs whole scaled lengths, "
     "unless from PyTorch; tf_crop_and_resize needs sizes; tf_half_pixel_for_nn only for nearest, rounding "
     "down"},
    {"RoiAlign", {3, 3}, lower_roi_align, "float32 and float16"},
    {"Upsample", {1, 2}, lower_upsample, "linear takes float32, float16 and 8-bit integers"},
};

}  // namespace

OnnxOperators resize_operators() { return kResizes; }

}  // namespace edgewise::formats
