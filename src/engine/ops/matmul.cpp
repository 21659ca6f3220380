#include "engine/ops/matmul.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

Result<TensorType> MatMul::infer(const TensorTypes& inputs) const {
  const TensorType& a = inputs[0];
  const TensorType& b = inputs[1];
  if (a.dtype != b.dtype || a.rank() < 2 || b.rank() < 2 || a.shape.back() != b.shape[b.rank() - 2]) {
    return invalid("cannot multiply {} by {}", a, b);
  }
  if (a.dtype == DType::kBool) return invalid("cannot multiply matrices of bool");
  TensorTypes batches = inputs;
  for (TensorType& batch : batches) batch.shape.resize(batch.rank() - 2);
  Shape shape = EW_TRY(broadcast(batches));
  shape.insert(shape.end(), {a.shape[a.rank() - 2], b.shape.back()});
  return TensorType{a.dtype, shape};
}

}  // namespace edgewise::ops
