#include "engine/ops/float8.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {
namespace {

Result<void> check_float8_scale(const TensorTypes& inputs) {
  EW_TRY(expect_float(inputs[1]));
  if (EW_TRY(broadcast(inputs)) != inputs[0].shape)
    return invalid("scale {} does not fit {}", inputs[1], inputs[0]);
  return {};
}

}  // namespace

Result<TensorType> ToFloat8::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_float(inputs[0]));
  EW_TRY(check_float8_scale(inputs));
  return TensorType{DType::kUint8, inputs[0].shape};
}

Result<TensorType> FromFloat8::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_dtype(inputs[0], DType::kUint8));
  EW_TRY(check_float8_scale(inputs));
  return TensorType{inputs[1].dtype, inputs[0].shape};
}

}  // namespace edgewise::ops
