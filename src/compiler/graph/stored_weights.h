#pragma once

#include "engine/ops/op.h"

namespace edgewise {

// How a file stores values that a graph holds as bytes, or as float16.
enum class Packing { kPlain, kFourBits, kFloat8 };

// Widens constant weights, which constant folding leaves alone so that a file can store them narrow. No plan
// holds this operator. The inputs are float16 weights, or else quantized values, scales and zero points.
// Scales are per-tensor, [outputs, 1] for per-channel, or [outputs, blocks] with one for each `block` of an
// output's weights.
struct StoredWeights {
  static constexpr std::string_view kName = "StoredWeights";
  static constexpr Arity kInputs{1, 3};

  Packing packing = Packing::kPlain;
  int64_t block = 0;

  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const {
    return TensorType{DType::kFloat32, inputs[0].shape};
  }
};

}  // namespace edgewise
