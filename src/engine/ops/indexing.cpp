#include "engine/ops/indexing.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

Result<TensorType> Indexing::named(const TensorType& x, const TensorType& indices) const {
  EW_TRY(expect_axis(axis, x));
  EW_TRY(expect_dtype(indices, DType::kInt64));
  bool fits = by_tuples ? axis < indices.rank() && indices.shape.back() <= x.rank() - axis
                        : indices.rank() == x.rank();
  for (int64_t i = 0; fits && i < (by_tuples ? axis : x.rank()); ++i) {
    fits = by_tuples ? indices.shape[i] == x.shape[i] : i == axis || indices.shape[i] <= x.shape[i];
  }
  if (!fits) return invalid("indices {} do not fit {}", indices, x);
  if (!by_tuples) return TensorType{x.dtype, indices.shape};
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), x.shape.begin() + axis + indices.shape.back(), x.shape.end());
  return TensorType{x.dtype, shape};
}

Result<TensorType> ScatterAt::infer(const TensorTypes& inputs) const {
  if (indexing.by_tuples && indexing.axis != 0)
    return unsupported("ScatterND with batch dimensions is not supported");
  const TensorType named = EW_TRY(indexing.named(inputs[0], inputs[1]));
  EW_TRY(expect_type("the updates", inputs[2], named));
  return inputs[0];
}

}  // namespace edgewise::ops
