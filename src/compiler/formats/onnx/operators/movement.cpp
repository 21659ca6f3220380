#include <algorithm>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

Operand lower_transpose(OnnxNode& n) {
  Axes reversed = ops::identity_order(n.rank());
  std::ranges::reverse(reversed);
  return n.transpose(n.input(), n.integers("perm", reversed));
}

// Python's slicing, on one axis.
Result<void> slice_axis(ops::Slice& slice, int64_t axis, int64_t start, int64_t end, int64_t step) {
  if (step == 0) return invalid("a step is 0");
  const int64_t size = slice.shape[axis];
  if (size == 0) return {};
  // Exporters write "to the end" as the largest integer in either direction, and ONNX Runtime reads it so.
  if (step < 0 && (end == INT64_MAX || end == INT32_MAX)) end = -size - 1;
  step = std::clamp(step, -size, size);
  const int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  slice.starts[axis] = start;
  slice.steps[axis] = step;
  slice.shape[axis] = divide_up(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step));
  return {};
}

Operand lower_slice(OnnxNode& n) {
  const Shape starts = EW_TRY(n.integers_from("starts", 1));
  const Shape ends = EW_TRY(n.integers_from("ends", 2));
  Axes axes = EW_TRY(n.integers_from("axes", 3));
  axes = EW_TRY(resolve_axes(axes.empty() ? ops::identity_order(std::ssize(starts)) : axes, n.rank()));
  const Shape steps = n.has(4) ? EW_TRY(n.constant_integers(4)) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    return invalid("the starts, ends, axes and steps differ in length");
  }
  ops::Slice slice{Shape(n.rank(), 0), Shape(n.rank(), 1), n.shape()};
  for (size_t i = 0; i < axes.size(); ++i) EW_TRY(slice_axis(slice, axes[i], starts[i], ends[i], steps[i]));
  return n.add(slice, {n.input()});
}

Result<ValueIds> lower_split(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", 0), n.rank()));
  const int64_t size = n.shape()[axis],
                parts = n.integer("num_outputs", static_cast<int64_t>(n.output_count()));
  Shape sizes = EW_TRY(n.integers_from("split", 1));
  if (sizes.empty()) {
    if (parts < 1 || parts > kManyInputs) return invalid("the node cannot make {} parts", parts);
    sizes.assign(parts, divide_up(size, parts));
    if (n.opset() >= 18) sizes.back() = size - (parts - 1) * sizes[0];
  }
  ValueIds outputs;
  int64_t start = 0;
  for (const int64_t part : sizes) {
    if (part < 0 || part > size - start) return invalid("the parts do not fit an axis of {}", size);
    outputs.push_back(EW_TRY(n.add(ops::Slice::along(n.shape(), axis, start, part), {n.input()})));
    start += part;
  }
  if (start != size) return invalid("the parts add up to {}, and the axis has {}", start, size);
  return outputs;
}

Operand lower_concat(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(EW_TRY(n.integer("axis")), n.rank()));
  return EW_TRY(n.add_node(ops::Concat{axis}, EW_TRY(n.all_inputs())))[0];
}

Operand lower_expand(OnnxNode& n) {
  const TensorType target{n.type().dtype, EW_TRY(n.constant_integers(1))};
  const Shape shape = EW_TRY(ops::broadcast({n.type(), target}));
  return n.add(ops::Expand{shape}, {n.input()});
}

Operand lower_gather(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", 0), n.rank()));
  if (!is_integer(n.type(1).dtype)) return invalid("the indices are {}", n.type(1));
  return n.add(ops::Gather{axis}, {n.input(), n.cast(n.input(1), DType::kInt64)});
}

// A negative pad removes elements, before anything is added.
Operand lower_pad(OnnxNode& n) {
  ops::Pad pad{Shape(n.rank()), Shape(n.rank()), EW_TRY(n.choice("mode", ops::PadMode::kConstant))};
  const Shape pads = EW_TRY(n.integers_from("pads", 1));
  const Axes axes = n.has(3) ? EW_TRY(resolve_axes(EW_TRY(n.constant_integers(3)), n.rank()))
                             : ops::identity_order(n.rank());
  if (pads.size() != 2 * axes.size())
    return invalid("the node has {} pads for {} axes", pads.size(), axes.size());
  ops::Slice crop{Shape(n.rank(), 0), Shape(n.rank(), 1), n.shape()};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i], before = pads[i], after = pads[i + axes.size()];
    if (std::min(before, after) < -n.shape()[axis])
      return invalid("the node removes more than axis {} has", axis);
    pad.before[axis] = std::max<int64_t>(before, 0);
    pad.after[axis] = std::max<int64_t>(after, 0);
    crop.starts[axis] = pad.before[axis] - before;
    crop.shape[axis] -= crop.starts[axis] + (pad.after[axis] - after);
  }
  const Operand cropped = crop.shape == n.shape() ? n.input() : n.add(crop, {n.input()});
  const Operand fill = n.has(2) && n.type(2).elements() > 0 ? n.reshape(n.input(2), {})
                                                            : n.number(n.real("value", 0), n.input());
  return n.add(pad, {cropped, fill});
}

Operand lower_center_crop_pad(OnnxNode& n) {
  const Shape sizes = EW_TRY(n.constant_integers(1));
  const Axes axes = EW_TRY(resolve_axes(n.integers("axes", ops::identity_order(n.rank())), n.rank()));
  if (sizes.size() != axes.size())
    return invalid("the node has {} sizes for {} axes", sizes.size(), axes.size());
  EW_TRY(TensorType{n.type().dtype, sizes}.check());
  ops::Slice crop{Shape(n.rank(), 0), Shape(n.rank(), 1), n.shape()};
  ops::Pad pad{Shape(n.rank()), Shape(n.rank())};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i], kept = std::min(sizes[i], n.shape()[axis]);
    crop.starts[axis] = (n.shape()[axis] - kept) / 2;
    crop.shape[axis] = kept;
    pad.before[axis] = (sizes[i] - kept) / 2;
    pad.after[axis] = sizes[i] - kept - pad.before[axis];
  }
  return n.add(pad, {n.add(crop, {n.input()}), n.number(0, n.input())});
}

// One axis at a time, which needs no more axes than the input has.
Operand lower_tile(OnnxNode& n) {
  const Shape repeats = EW_TRY(n.constant_integers(1));
  if (std::ssize(repeats) != n.rank())
    return invalid("the node has {} repeats for {} axes", repeats.size(), n.rank());
  ValueId x = n.input();
  for (int64_t axis = 0; axis < n.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    TensorType type = n.graph().type(x);
    const int64_t outer = type.extent(0, axis), inner = type.extent(axis, n.rank());
    const ValueId copies =
        EW_TRY(n.add(ops::Expand{{outer, repeats[axis], inner}}, {n.reshape(x, {outer, 1, inner})}));
    type.shape[axis] = saturating_multiply(type.shape[axis], repeats[axis]);
    x = EW_TRY(n.reshape(copies, type.shape));
  }
  return x;
}

Result<int64_t> read_block_size(OnnxNode& n) {
  const int64_t block = EW_TRY(n.integer("blocksize"));
  if (n.rank() != 4 || block < 1 || block > (1 << 12))
    return invalid("blocks of {} do not suit {}", block, n.type());
  return block;
}

Operand lower_depth_to_space(OnnxNode& n) {
  const int64_t block = EW_TRY(read_block_size(n));
  const std::string mode = n.text("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") return invalid("there is no mode '{}'", mode);
  const Shape& s = n.shape();
  const int64_t channels = s[1] / (block * block);
  const Operand moved =
      mode == "DCR"
          ? n.transpose(n.reshape(n.input(), {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : n.transpose(n.reshape(n.input(), {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return n.reshape(moved, {s[0], channels, s[2] * block, s[3] * block});
}

Operand lower_space_to_depth(OnnxNode& n) {
  const int64_t block = EW_TRY(read_block_size(n));
  const Shape& s = n.shape();
  const int64_t height = s[2] / block, width = s[3] / block;
  const Operand blocks = n.reshape(n.input(), {s[0], s[1], height, block, width, block});
  return n.reshape(n.transpose(blocks, {0, 3, 5, 1, 2, 4}), {s[0], s[1] * block * block, height, width});
}

constexpr OnnxOperator kMovements[] = {
    {"CenterCropPad", {2, 2}, lower_center_crop_pad},
    {"Concat", {1, kManyInputs}, lower_concat},
    {"DepthToSpace", {1, 1}, lower_depth_to_space},
    {"Expand", {2, 2}, lower_expand},
    {"Gather", {2, 2}, lower_gather},
    {"Pad", {1, 4}, lower_pad},
    {"Slice", {1, 5}, lower_slice},
    {"SpaceToDepth", {1, 1}, lower_space_to_depth},
    {"Split", {1, 2}, lower_split},
    {"Tile", {2, 2}, lower_tile},
    {"Transpose", {1, 1}, lower_transpose},
};

}  // namespace

OnnxOperators movement_operators() { return kMovements; }

}  // namespace edgewise::formats
