#include "engine/ops/lines.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

void TopK::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("count", count);
  visit("largest", largest);
  visit("prefer_last", prefer_last);
}

Result<TensorTypes> TopK::infer(const TensorTypes& inputs) const {
  TensorType values = inputs[0];
  EW_TRY(expect_axis(axis, values));
  if (values.dtype == DType::kBool) return invalid("cannot rank bool");
  if (count < 0 || count > values.shape[axis] || (prefer_last && count != 1))
    return invalid("cannot take {} elements from axis {} of {}", count, axis, values);
  values.shape[axis] = count;
  return TensorTypes{values, {DType::kInt64, values.shape}};
}

void Cumulate::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("product", product);
  visit("exclusive", exclusive);
  visit("reverse", reverse);
}

Result<TensorType> Cumulate::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_axis(axis, inputs[0]));
  if (inputs[0].dtype == DType::kBool) return invalid("cannot add or multiply bool");
  return inputs[0];
}

}  // namespace edgewise::ops
