// What the shape rules have in common.
#pragma once

#include "base/shape.h"

namespace edgewise::ops {

// NumPy's broadcasting, over the shapes of all `inputs`.
Result<Shape> broadcast(const TensorTypes& inputs);

Result<void> expect_axis(int64_t axis, const TensorType& type);
Result<void> expect_dtype(const TensorType& type, DType dtype);
Result<void> expect_type(std::string_view role, const TensorType& type, const TensorType& expected);
// float32, or float16, which the compiler widens.
Result<void> expect_float(const TensorType& type);

}  // namespace edgewise::ops
