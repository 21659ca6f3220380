#include "engine/ops/checks.h"

namespace edgewise::ops {

Result<Shape> broadcast(const TensorTypes& inputs) {
  Shape result;
  for (const TensorType& input : inputs) {
    if (input.shape.size() > result.size()) result.insert(result.begin(), input.rank() - result.size(), 1);
    for (int64_t i = 0; i < input.rank(); ++i) {
      int64_t& dim = result[result.size() - input.rank() + i];
      if (dim == 1) dim = input.shape[i];
      if (input.shape[i] != dim && input.shape[i] != 1) {
        return invalid("shapes {} and {} do not broadcast", format_shape(result), format_shape(input.shape));
      }
    }
  }
  return result;
}

Result<void> expect_axis(int64_t axis, const TensorType& type) {
  if (axis < 0 || axis >= type.rank()) return invalid("{} has no axis {}", type, axis);
  return {};
}

Result<void> expect_dtype(const TensorType& type, DType dtype) {
  if (type.dtype != dtype) return invalid("expected {} elements, got {}", dtype, type);
  return {};
}

Result<void> expect_type(std::string_view role, const TensorType& type, const TensorType& expected) {
  if (type != expected) return invalid("expected {} to be {}, got {}", role, expected, type);
  return {};
}

Result<void> expect_float(const TensorType& type) {
  if (type.dtype == DType::kFloat32 || type.dtype == DType::kFloat16) return {};
  return unsupported("expected float32 or float16 elements, got {}", type.dtype);
}

}  // namespace edgewise::ops
