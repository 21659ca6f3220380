#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {

Operand filled(OnnxNode& n, double value, const TensorType& type) {
  return n.add(ops::Expand{type.shape}, {n.add_constant(Tensor::scalar(value).converted(type.dtype))});
}

Operand count_up(OnnxNode& n, int64_t count) {
  constexpr int64_t kRow = 16, kLongest = int64_t{1} << 24;
  if (count < 0 || count > kLongest) return invalid("a length of {} is outside 0 to {}", count, kLongest);
  if (count <= kRow) return n.add_constant(Tensor::list(ops::identity_order(count)));
  const int64_t rows = divide_up(count, kRow);
  const Operand starts = n.reshape(n.scale(count_up(n, rows), kRow), {rows, 1});
  return part_of(n, n.reshape(n.sum(starts, count_up(n, kRow)), {rows * kRow}), 0, 0, count);
}

Operand diagonal_numbers(OnnxNode& n, int64_t rows, int64_t columns) {
  const Operand row = n.reshape(count_up(n, rows), {rows, 1});
  return n.subtract(count_up(n, columns), row);
}

Operand choose(OnnxNode& n, const Operand& condition, const Operand& a, const Operand& b) {
  return n.add(ops::Select{}, {condition, a, b});
}

Operand part_of(OnnxNode& n, const Operand& x, int64_t axis, int64_t start, int64_t count) {
  const Shape& shape = n.graph().shape(EW_TRY(x));
  axis = EW_TRY(resolve_axis(axis, std::ssize(shape)));
  return start == 0 && count == shape[axis] ? x : n.add(ops::Slice::along(shape, axis, start, count), {x});
}

Operand as_real(OnnxNode& n, const Operand& x) {
  return is_integer(n.graph().type(EW_TRY(x)).dtype) ? n.cast(x, DType::kFloat64) : x;
}

Operand scalar_input(OnnxNode& n, size_t index, double fallback, DType dtype) {
  if (n.has(index)) return n.cast(n.reshape(n.input(index), {}), dtype);
  return n.add_constant(Tensor::scalar(fallback).converted(dtype));
}

Result<Tensor> constant_scalar(OnnxNode& n, size_t index) {
  if (n.has(index) && n.type(index).elements() != 1)
    return invalid("input {} must hold one number, and is {}", index, n.type(index));
  return n.constant(index);
}

}  // namespace edgewise::formats
