#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// Queries [..., t, d], keys [..., s, d], values [..., s, e] and an optional mask [..., t or 1, s], all
// float32: softmax(scale * queries * transposed keys + mask) * values, which is [..., t, e]. Leading axes
// broadcast.
struct Attention {
  static constexpr std::string_view kName = "Attention";
  static constexpr Arity kInputs{3, 4};
  enum Input { kQueries, kKeys, kValues, kMask };
  float scale = 1;

  void fields(FieldVisitor& visit) { visit("scale", scale); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
  int64_t macs(const TensorTypes& inputs, const TensorType& output) const;
};

}  // namespace edgewise::ops
