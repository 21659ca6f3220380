#include "engine/ops/quantization.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {
namespace {

Result<void> check_parameters(const TensorTypes& inputs) {
  const TensorType& scale = inputs[1];
  const TensorType& zero_point = inputs[2];
  EW_TRY(expect_float(scale));
  if (!is_integer(zero_point.dtype) || size_of(zero_point.dtype) > 4) {
    return unsupported("quantized values of type {} are not supported", zero_point.dtype);
  }
  if (scale.shape != zero_point.shape || EW_TRY(broadcast(inputs)) != inputs[0].shape) {
    return invalid("scale {} and zero point {} do not fit {}", scale, zero_point, inputs[0]);
  }
  return {};
}

bool is_byte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUint8; }

}  // namespace

Rounding Rounding::to_uint8(int64_t zero_point, const Clamp& bounds) {
  return {bounds.then({static_cast<float>(-zero_point), static_cast<float>(255 - zero_point)}), zero_point};
}

Result<void> Rounding::check() const {
  EW_TRY(check_zero_point(zero_point));
  const Clamp widest = to_uint8(zero_point).clamp;
  if (widest.low <= clamp.low && clamp.low <= clamp.high && clamp.high <= widest.high) return {};
  return invalid("the range {} to {} around zero point {} does not fit in uint8", clamp.low, clamp.high,
                 zero_point);
}

Result<void> check_zero_point(int64_t zero_point) {
  if (zero_point < 0 || zero_point > 255) return invalid("zero point {} is not a uint8", zero_point);
  return {};
}

Result<TensorType> Quantize::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_float(inputs[0]));
  EW_TRY(check_parameters(inputs));
  return TensorType{inputs[2].dtype, inputs[0].shape};
}

Result<TensorType> Dequantize::infer(const TensorTypes& inputs) const {
  EW_TRY(check_parameters(inputs));
  EW_TRY(expect_dtype(inputs[0], inputs[2].dtype));
  return TensorType{inputs[1].dtype, inputs[0].shape};
}

Result<TensorTypes> DynamicQuantize::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_dtype(inputs[0], DType::kFloat32));
  return TensorTypes{{DType::kUint8, inputs[0].shape}, {DType::kFloat32, {}}, {DType::kUint8, {}}};
}

void QuantizedAdd::fields(FieldVisitor& visit) {
  visit("a_zero", a_zero);
  visit("b_zero", b_zero);
  visit("a_scale", a_scale);
  visit("b_scale", b_scale);
  visit("rounding", rounding);
}

Result<TensorType> QuantizedAdd::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_dtype(inputs[0], DType::kUint8));
  EW_TRY(expect_type("the second term", inputs[1], inputs[0]));
  EW_TRY(check_zero_point(a_zero));
  EW_TRY(check_zero_point(b_zero));
  EW_TRY(rounding.check());
  return inputs[0];
}

void QuantizedMul::fields(FieldVisitor& visit) {
  visit("a_zero", a_zero);
  visit("b_zero", b_zero);
  visit("scale", scale);
  visit("rounding", rounding);
}

Result<TensorType> QuantizedMul::infer(const TensorTypes& inputs) const {
  const bool is_float_gate = inputs[1].dtype == DType::kFloat32 && b_zero == 0;
  EW_TRY(expect_dtype(inputs[0], DType::kUint8));
  if (!is_float_gate) EW_TRY(expect_dtype(inputs[1], DType::kUint8));
  EW_TRY(check_zero_point(a_zero));
  EW_TRY(check_zero_point(b_zero));
  EW_TRY(rounding.check());
  Shape shape = EW_TRY(broadcast(inputs));
  if (is_float_gate && shape != inputs[0].shape) return invalid("{} is larger than {}", inputs[1], inputs[0]);
  return TensorType{DType::kUint8, std::move(shape)};
}

Result<TensorType> Lookup::infer(const TensorTypes& inputs) const {
  if (!is_byte(inputs[0].dtype) || !is_byte(inputs[1].dtype) || inputs[1].shape != Shape{256}) {
    return invalid("cannot look {} up in {}", inputs[0], inputs[1]);
  }
  return TensorType{inputs[1].dtype, inputs[0].shape};
}

}  // namespace edgewise::ops
