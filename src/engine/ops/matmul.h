#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// [..., m, k] times [..., k, n], where the leading axes broadcast. A product with constant weights is a Conv.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";
  static constexpr Arity kInputs{2, 2};
  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const;
  int64_t macs(const TensorTypes& inputs, const TensorType& output) const {
    return saturating_multiply(output.elements(), inputs[0].shape.back());
  }
};

}  // namespace edgewise::ops
