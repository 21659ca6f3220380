// Operators that sample an image at computed positions.
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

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

constexpr OnnxOperator kSamplers[] = {
    {"AffineGrid", {2, 2}, lower_affine_grid, "float32 and float16"},
    {"GridSample", {2, 2}, lower_grid_sample, "1-D to 3-D; float32 and float16"},
    {"RoiAlign", {3, 3}, lower_roi_align, "float32 and float16"},
};

}  // namespace

OnnxOperators sampling_operators() { return kSamplers; }

}  // namespace edgewise::formats
