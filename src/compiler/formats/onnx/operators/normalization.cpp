// Statistics are always taken in float32 or better, so stash_type decides only the type that they are given
// in.
#include <algorithm>
#include <cmath>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

// Normalises over the axes from `axis` on. Inputs 1 and 2 scale and shift the result, where the node has
// them: inside the step if they are the same for every line, and otherwise after it.
Operand normalize_trailing_axes(OnnxNode& n, ValueId x, int64_t axis, const ops::Normalize& op) {
  const TensorType& type = n.graph().type(x);
  const int64_t length = type.extent(axis, type.rank());
  Shape line = type.shape, lines(type.shape.begin(), type.shape.begin() + axis);
  std::fill_n(line.begin(), axis, 1);
  lines.push_back(length);
  bool is_fused = true;
  for (const size_t index : {1, 2}) {
    if (!n.has(index)) continue;
    EW_TRY(ops::Expand{type.shape}.infer({n.type(index)}));
    is_fused = is_fused && ops::Expand{line}.infer({n.type(index)}).ok();
  }
  const auto given = [&](size_t index) { return n.cast(n.input(index), type.dtype); };
  const auto list = [&](size_t index, double neutral) {
    if (!is_fused || !n.has(index)) return filled(n, neutral, {type.dtype, {length}});
    const bool is_whole = n.type(index).elements() == length;
    return n.reshape(is_whole ? given(index) : n.add(ops::Expand{line}, {given(index)}), {length});
  };
  Operand y = n.reshape(n.add(op, {n.reshape(x, lines), list(1, 1), list(2, 0)}), type.shape);
  if (!is_fused) y = n.multiply(y, given(1));
  return !is_fused && n.has(2) ? n.sum(y, given(2)) : y;
}

Result<ValueIds> lower_layer_normalization(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", -1), n.rank()));
  const float epsilon = n.real("epsilon", 1e-5f);
  const ValueId y = EW_TRY(normalize_trailing_axes(n, n.input(), axis, {epsilon}));
  const DType stash = EW_TRY(n.dtype("stash_type", DType::kFloat32));
  if (!n.is_output_read(1) && !n.is_output_read(2)) return ValueIds{y};

  ops::Reduce mean_of{ops::ReduceKind::kMean, ops::identity_order(n.rank())};
  mean_of.axes.erase(mean_of.axes.begin(), mean_of.axes.begin() + axis);
  const Operand x = n.cast(n.input(), stash), mean = n.add(mean_of, {x}), deviation = n.subtract(x, mean);
  const Operand variance = n.sum(n.add(mean_of, {n.multiply(deviation, deviation)}), n.number(epsilon, x));
  const ValueId inverse =
      EW_TRY(n.unary(ops::UnaryKind::kReciprocal, n.unary(ops::UnaryKind::kSqrt, variance)));
  return ValueIds{y, *mean, inverse};
}

Operand lower_rms_normalization(OnnxNode& n) {
  n.ignore({"stash_type"});
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", -1), n.rank()));
  const ops::Normalize op{.epsilon = n.real("epsilon", 1e-5f), .centred = false};
  return n.cast(normalize_trailing_axes(n, n.input(), axis, op), n.type(1).dtype);
}

Operand lower_mean_variance_normalization(OnnxNode& n) {
  Axes axes = EW_TRY(resolve_axis_set(n.integers("axes", {0, 2, 3}), n.rank()));
  if (axes.empty()) axes = ops::identity_order(n.rank());
  if (axes.empty()) return invalid("the node cannot take a scalar");
  Axes order = ops::identity_order(n.rank());
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  // The standard adds 1e-9 to the deviation, to keep a constant input from dividing by zero.
  const ValueId x = EW_TRY(n.transpose(n.input(), order));
  return n.transpose(normalize_trailing_axes(n, x, n.rank() - std::ssize(axes), {1e-18f}),
                     ops::inverse_order(order));
}

Operand lower_instance_normalization(OnnxNode& n) {
  EW_TRY(ops::expect_axis(1, n.type()));
  const ops::Normalize op{.epsilon = n.real("epsilon", 1e-5f), .groups = std::max<int64_t>(n.shape()[1], 1)};
  return n.add(op, {n.input(0), n.input(1), n.input(2)});
}

Operand lower_group_normalization(OnnxNode& n) {
  n.ignore({"stash_type"});
  EW_TRY(ops::expect_axis(1, n.type()));
  const int64_t groups = EW_TRY(n.integer("num_groups")), channels = n.shape()[1];
  if (groups < 1 || channels % groups != 0)
    return invalid("{} channels do not make {} groups", channels, groups);
  // Before opset 21, a group shared one scale and one bias.
  const auto for_each_channel = [&](size_t index) -> Operand {
    if (n.opset() >= 21) return n.input(index);
    const Operand column = n.reshape(n.input(index), {groups, 1});
    return n.reshape(n.add(ops::Expand{{groups, channels / groups}}, {column}), {channels});
  };
  return n.add(ops::Normalize{.epsilon = n.real("epsilon", 1e-5f), .groups = groups},
               {n.input(), for_each_channel(1), for_each_channel(2)});
}

Operand lower_lp_normalization(OnnxNode& n) {
  const ops::Reduce sum{ops::ReduceKind::kSum, {EW_TRY(resolve_axis(n.integer("axis", -1), n.rank()))}};
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) return invalid("p must be 1 or 2, and is {}", p);
  const ValueId x = n.input();
  const Operand norm = p == 1 ? n.add(sum, {n.unary(ops::UnaryKind::kAbs, x)})
                              : n.unary(ops::UnaryKind::kSqrt, n.add(sum, {n.multiply(x, x)}));
  const Operand is_zero = n.binary(ops::BinaryKind::kEqual, norm, n.number(0, x));
  return n.divide(x, choose(n, is_zero, n.number(1, x), norm));
}

// A sum of shifted copies, which works in any layout.
Operand lower_lrn(OnnxNode& n) {
  constexpr int64_t kWidest = 255;
  EW_TRY(ops::expect_axis(1, n.type()));
  const int64_t size = EW_TRY(n.integer("size"));
  if (size < 1) return invalid("the node has a size of {}", size);
  if (size > kWidest) return unsupported("a size of {} is over the limit of {}", size, kWidest);
  const ValueId x = n.input();
  const double alpha = n.real("alpha", 1e-4f);
  // Scaled before it is squared, which keeps a float16 variant in range.
  const Operand scaled = n.scale(x, std::sqrt(std::abs(alpha) / size));
  ops::Pad pad{Shape(n.rank(), 0), Shape(n.rank(), 0)};
  pad.before[1] = (size - 1) / 2;
  pad.after[1] = size / 2;
  const ValueId squares = EW_TRY(n.add(pad, {n.multiply(scaled, scaled), n.number(0, x)}));
  Operand total = n.number(n.real("bias", 1), x);
  for (int64_t shift = 0; shift < size; ++shift) {
    const Operand term = part_of(n, squares, 1, shift, n.shape()[1]);
    total = alpha < 0 ? n.subtract(total, term) : n.sum(total, term);
  }
  return n.divide(x, n.binary(ops::BinaryKind::kPow, total, n.number(n.real("beta", 0.75f), x)));
}

// An experiment that ONNX dropped at opset 10, and that models converted from Core ML start with.
Operand lower_image_scaler(OnnxNode& n) {
  EW_TRY(ops::expect_float(n.type()));
  const std::vector<float> bias = n.reals("bias");
  if (n.rank() < 2 || (!bias.empty() && std::ssize(bias) != n.shape()[1]))
    return invalid("{} biases do not suit {}", bias.size(), n.type());
  Operand scaled = n.scale(n.input(), n.real("scale", 1));
  if (bias.empty()) return scaled;
  const Operand shifts = n.cast(n.add_constant(Tensor::list(bias)), n.type().dtype);
  return n.sum(scaled, n.along_axis(shifts, 1, n.rank()));
}

constexpr OnnxOperator kNormalizations[] = {
    {"GroupNormalization", {3, 3}, lower_group_normalization, "float32 and float16"},
    {"ImageScaler", {1, 1}, lower_image_scaler},
    {"InstanceNormalization", {3, 3}, lower_instance_normalization, "float32 and float16"},
    {"LRN", {1, 1}, lower_lrn, "a size up to 255"},
    {"LayerNormalization", {2, 3}, lower_layer_normalization, "float32 and float16"},
    {"LpNormalization", {1, 1}, lower_lp_normalization},
    {"MeanVarianceNormalization", {1, 1}, lower_mean_variance_normalization, "float32 and float16"},
    {"RMSNormalization", {2, 2}, lower_rms_normalization, "float32 and float16"},
};

}  // namespace

OnnxOperators normalization_operators() { return kNormalizations; }

}  // namespace edgewise::formats
