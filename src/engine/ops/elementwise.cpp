#include "engine/ops/elementwise.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {
namespace {

bool takes(UnaryKind kind, DType dtype) {
  if (kind == UnaryKind::kNot) return dtype == DType::kBool;
  if (kind == UnaryKind::kBitwiseNot) return is_integer(dtype);
  return is_float(dtype) || (kind <= UnaryKind::kSign && is_integer(dtype));
}

bool takes(BinaryKind kind, DType dtype) {
  if (kind >= BinaryKind::kEqual) return true;
  return kind >= BinaryKind::kAnd ? !is_float(dtype) : dtype != DType::kBool;
}

}  // namespace

Result<TensorType> Unary::infer(const TensorTypes& inputs) const {
  const TensorType& x = inputs[0];
  if (!takes(kind, x.dtype)) return unsupported("{} of {} is not supported", name_of(kind), x.dtype);
  return TensorType{kind == UnaryKind::kIsNan ? DType::kBool : x.dtype, x.shape};
}

Result<TensorType> Binary::infer(const TensorTypes& inputs) const {
  const DType dtype = inputs[0].dtype;
  if (inputs[1].dtype != dtype || !takes(kind, dtype)) {
    return invalid("{} cannot take {} and {}", name_of(kind), dtype, inputs[1].dtype);
  }
  const DType result = kind >= BinaryKind::kEqual ? DType::kBool : dtype;
  if (!clamp.is_open() && !is_float(result)) return invalid("cannot clamp {}", result);
  Shape shape = EW_TRY(broadcast(inputs));
  return TensorType{result, std::move(shape)};
}

Result<TensorType> Select::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_dtype(inputs[0], DType::kBool));
  EW_TRY(expect_dtype(inputs[2], inputs[1].dtype));
  Shape shape = EW_TRY(broadcast(inputs));
  return TensorType{inputs[1].dtype, std::move(shape)};
}

}  // namespace edgewise::ops
