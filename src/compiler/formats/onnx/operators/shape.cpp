// Constants, and operators that read or change only a shape.
#include <algorithm>
#include <cmath>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

Operand lower_constant(OnnxNode& n) {
  if (n.has("value_float")) return n.add_constant(Tensor::scalar(n.real("value_float", 0)));
  if (n.has("value_floats")) return n.add_constant(Tensor::list(n.reals("value_floats")));
  if (n.has("value_int")) return n.add_constant(Tensor::scalar(n.integer("value_int", 0)));
  if (n.has("value_ints")) return n.add_constant(Tensor::list(n.integers("value_ints")));
  EW_TRY(n.has("value") ? Result<void>() : n.finish());  // its error names the unsupported attribute
  return n.tensor("value");
}

Operand lower_constant_of_shape(OnnxNode& n) {
  const Operand value = n.has("value") ? n.tensor("value") : n.add_constant(Tensor::scalar(0.0f));
  const Shape shape = EW_TRY(n.constant_integers(0));
  return n.add(ops::Expand{shape}, {n.reshape(value, {})});
}

Operand lower_shape(OnnxNode& n) {
  const auto bound = [&](int64_t position) {
    return std::clamp<int64_t>(position < 0 ? position + n.rank() : position, 0, n.rank());
  };
  const int64_t start = bound(n.integer("start", 0)),
                end = std::max(start, bound(n.integer("end", n.rank())));
  return n.add_constant(Tensor::list(Shape(n.shape().begin() + start, n.shape().begin() + end)));
}

Operand lower_size(OnnxNode& n) { return n.add_constant(Tensor::scalar(n.type().elements())); }

// Integers are counted exactly, since a double cannot hold every int64.
Result<int64_t> range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  const double step = delta.to_vector<double>()[0];
  if (step == 0) return invalid("the delta is 0");
  double length = std::ceil((limit.to_vector<double>()[0] - start.to_vector<double>()[0]) / step);
  if (is_signed_integer(start.dtype())) {
    const int64_t from = start.to_vector<int64_t>()[0], to = limit.to_vector<int64_t>()[0];
    if (step > 0 ? to <= from : to >= from) return 0;
    const uint64_t span =
        static_cast<uint64_t>(std::max(from, to)) - static_cast<uint64_t>(std::min(from, to));
    const auto stride = static_cast<uint64_t>(delta.to_vector<int64_t>()[0]);
    const uint64_t count = (span - 1) / (step > 0 ? stride : 0 - stride) + 1;
    length = static_cast<double>(count);
  }
  if (!(length <= kMaxElements)) return invalid("the node would make {} elements", length);
  return static_cast<int64_t>(std::max(length, 0.0));
}

Operand lower_range(OnnxNode& n) {
  n.ignore({"stash_type"});  // float64 is as wide as any that it can name
  const DType dtype = n.type().dtype;
  if (n.type(1).dtype != dtype || n.type(2).dtype != dtype || !(is_float(dtype) || is_signed_integer(dtype)))
    return invalid("the node cannot count from {} to {} by {}", dtype, n.type(1).dtype, n.type(2).dtype);
  // All three are asked for, so that one more import pins all that they depend on.
  const Result<Tensor> bounds[] = {constant_scalar(n, 0), constant_scalar(n, 1), constant_scalar(n, 2)};
  for (const Result<Tensor>& bound : bounds) EW_TRY(bound);
  const int64_t length = EW_TRY(range_length(*bounds[0], *bounds[1], *bounds[2]));
  const DType wide = is_float(dtype) ? DType::kFloat64 : DType::kInt64;
  const Operand offsets = n.multiply(n.cast(count_up(n, length), wide), scalar_input(n, 2, 0, wide));
  return n.cast(n.sum(offsets, scalar_input(n, 0, 0, wide)), dtype);
}

Operand lower_reshape(OnnxNode& n) {
  Shape shape = EW_TRY(n.constant_integers(1));
  const bool zero_copies = !n.flag("allowzero");
  for (size_t i = 0; i < shape.size() && zero_copies; ++i) {
    if (shape[i] != 0) continue;
    if (i >= n.shape().size()) return invalid("the shape copies axis {}, which {} lacks", i, n.type());
    shape[i] = n.shape()[i];
  }
  if (const auto inferred = std::ranges::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    EW_TRY(TensorType{DType::kUint8, shape}.check());
    const int64_t known = product(shape);
    *inferred = -1;
    if (known == 0 || n.type().elements() % known != 0)
      return invalid("cannot reshape {} to {}", format_shape(n.shape()), format_shape(shape));
    *inferred = n.type().elements() / known;
  }
  return n.reshape(n.input(), shape);
}

Operand lower_flatten(OnnxNode& n) {
  int64_t axis = n.integer("axis", 1);
  if (axis != n.rank()) axis = EW_TRY(resolve_axis(axis, n.rank()));
  return n.reshape(n.input(), {n.type().extent(0, axis), n.type().extent(axis, n.rank())});
}

Operand lower_squeeze(OnnxNode& n) {
  const Axes axes = EW_TRY(resolve_axis_set(EW_TRY(n.integers_from("axes", 1)), n.rank()));
  Shape shape;
  for (int64_t axis = 0; axis < n.rank(); ++axis) {
    const bool is_named = std::ranges::find(axes, axis) != axes.end();
    if (is_named && n.shape()[axis] != 1) return invalid("cannot squeeze axis {} of {}", axis, n.type());
    if (axes.empty() ? n.shape()[axis] != 1 : !is_named) shape.push_back(n.shape()[axis]);
  }
  return n.reshape(n.input(), shape);
}

Operand lower_unsqueeze(OnnxNode& n) {
  Axes axes = EW_TRY(n.integers_from("axes", 1));
  if (std::ssize(axes) > kMaxRank)
    return unsupported("the node adds {} axes, over the limit of {}", axes.size(), kMaxRank);
  axes = EW_TRY(resolve_axes(axes, n.rank() + std::ssize(axes)));
  std::ranges::sort(axes);
  Shape shape = n.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return n.reshape(n.input(), shape);
}

Operand lower_identity(OnnxNode& n) { return n.input(); }

Result<ValueIds> lower_dropout(OnnxNode& n) {
  n.ignore({"seed", "ratio"});
  const auto is_zero = [](const Tensor& tensor) { return tensor.to_vector<double>()[0] == 0; };
  if (n.has(2) && !is_zero(EW_TRY(constant_scalar(n, 2))) &&
      (!n.has(1) || !is_zero(EW_TRY(constant_scalar(n, 1))))) {
    return unsupported("the node is in training mode, which is random")
        .hint("export the model in evaluation mode");
  }
  if (!n.is_output_read(1)) return ValueIds{n.input()};
  const ValueId mask = EW_TRY(filled(n, 1, {n.opset() < 10 ? n.type().dtype : DType::kBool, n.shape()}));
  return ValueIds{n.input(), mask};
}

Result<ValueIds> lower_if(OnnxNode& n) {
  const bool condition = EW_TRY(constant_scalar(n, 0)).to_vector<double>()[0] != 0;
  n.ignore({"then_branch", "else_branch"});
  return n.inline_graph(condition ? "then_branch" : "else_branch");
}

constexpr OnnxOperator kShapes[] = {
    {"Constant", {0, 0}, lower_constant, "no strings or sparse tensors"},
    {"ConstantOfShape", {1, 1}, lower_constant_of_shape},
    {"Dropout", {1, 3}, lower_dropout, "not in training mode"},
    {"Flatten", {1, 1}, lower_flatten},
    {"Identity", {1, 1}, lower_identity},
    {"If", {1, 1}, lower_if, "the condition must be known at compile time"},
    {"Range", {3, 3}, lower_range, "up to 2^24 elements"},
    {"Reshape", {2, 2}, lower_reshape},
    {"Shape", {1, 1}, lower_shape},
    {"Size", {1, 1}, lower_size},
    {"Squeeze", {1, 2}, lower_squeeze},
    {"Unsqueeze", {1, 2}, lower_unsqueeze},
};

}  // namespace

OnnxOperators shape_operators() { return kShapes; }

}  // namespace edgewise::formats
