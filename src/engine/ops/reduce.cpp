#include "engine/ops/reduce.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

Result<TensorType> Reduce::infer(const TensorTypes& inputs) const {
  TensorType output = inputs[0];
  if (output.dtype == DType::kBool && kind < ReduceKind::kMax) return invalid("cannot add or multiply bool");
  for (const int64_t axis : axes) {
    EW_TRY(expect_axis(axis, output));
    output.shape[axis] = 1;
  }
  return output;
}

Result<TensorType> Softmax::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_float(inputs[0]));
  EW_TRY(expect_axis(0, inputs[0]));
  return inputs[0];
}

}  // namespace edgewise::ops
