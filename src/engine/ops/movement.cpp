#include "engine/ops/movement.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/checks.h"

namespace edgewise::ops {

Shape permuted(const Shape& values, const Axes& order) {
  Shape result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[i] = values[order[i]];
  return result;
}

Axes inverse_order(const Axes& order) {
  Axes result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int64_t>(i);
  return result;
}

Axes identity_order(int64_t rank) {
  Axes result(rank);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

Result<TensorType> Reshape::infer(const TensorTypes& inputs) const {
  const TensorType output{inputs[0].dtype, shape};
  EW_TRY(output.check());
  if (output.elements() != inputs[0].elements()) {
    return invalid("cannot reshape {} to {}", format_shape(inputs[0].shape), format_shape(shape));
  }
  return output;
}

Result<TensorType> Transpose::infer(const TensorTypes& inputs) const {
  const Axes all = identity_order(inputs[0].rank());
  if (!std::is_permutation(all.begin(), all.end(), order.begin(), order.end())) {
    return invalid("[{}] is not an order of {} axes", fmt::join(order, ", "), all.size());
  }
  return TensorType{inputs[0].dtype, permuted(inputs[0].shape, order)};
}

Slice Slice::along(const Shape& input, int64_t axis, int64_t start, int64_t count) {
  Slice slice{Shape(input.size(), 0), Shape(input.size(), 1), input};
  slice.starts[axis] = start;
  slice.shape[axis] = count;
  return slice;
}

int64_t Slice::view(Shape& strides) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset += starts[axis] * strides[axis];
    if (shape[axis] > 1) strides[axis] *= steps[axis];
  }
  return offset;
}

Result<TensorType> Slice::infer(const TensorTypes& inputs) const {
  const Shape& input = inputs[0].shape;
  const TensorType output{inputs[0].dtype, shape};
  EW_TRY(output.check());
  if (starts.size() != input.size() || steps.size() != input.size() || shape.size() != input.size()) {
    return invalid("the slice does not have the {} axes of its input", input.size());
  }
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t start = starts[axis], step = steps[axis], size = input[axis];
    bool fits = step != 0 && step >= -size - 1 && step <= size + 1 && start >= 0 && start <= size;
    if (fits && shape[axis] > 0) {
      const int64_t room = step > 0 ? size - 1 - start : start;
      fits = start < size && shape[axis] - 1 <= room / std::abs(step);
    }
    if (!fits) return invalid("the slice leaves axis {} of {}", axis, inputs[0]);
  }
  return output;
}

Result<TensorType> Expand::infer(const TensorTypes& inputs) const {
  const TensorType output{inputs[0].dtype, shape};
  if (EW_TRY(broadcast({inputs[0], output})) != shape) {
    return invalid("cannot expand {} to {}", format_shape(inputs[0].shape), format_shape(shape));
  }
  return output;
}

Result<TensorType> Concat::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_axis(axis, inputs[0]));
  TensorType output = inputs[0];
  int64_t total = 0;
  for (const TensorType& input : inputs) {
    if (input.rank() == output.rank()) output.shape[axis] = input.shape[axis];
    if (input != output) return invalid("cannot join {} and {} along axis {}", inputs[0], input, axis);
    total += input.shape[axis];
  }
  output.shape[axis] = total;
  return output;
}

Result<TensorType> Pad::infer(const TensorTypes& inputs) const {
  TensorType output = inputs[0];
  EW_TRY(expect_type("the fill value", inputs[1], {output.dtype, {}}));
  if (std::ssize(before) != output.rank() || std::ssize(after) != output.rank()) {
    return invalid("the pads do not have the {} axes of their input", output.rank());
  }
  for (int64_t axis = 0; axis < output.rank(); ++axis) {
    if (before[axis] < 0 || after[axis] < 0) return invalid("a pad is negative");
    const int64_t added = saturating_add(before[axis], after[axis]);
    if (mode != PadMode::kConstant && added > 0 && output.shape[axis] == 0) {
      return invalid("an empty axis has nothing to pad with");
    }
    output.shape[axis] = saturating_add(output.shape[axis], added);
  }
  return output;
}

Result<TensorType> Gather::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_axis(axis, inputs[0]));
  EW_TRY(expect_dtype(inputs[1], DType::kInt64));
  TensorType output = inputs[0];
  const Shape& indices = inputs[1].shape;
  output.shape.insert(output.shape.erase(output.shape.begin() + axis), indices.begin(), indices.end());
  return output;
}

}  // namespace edgewise::ops
