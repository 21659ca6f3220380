#pragma once

#include "engine/ops/op.h"

namespace edgewise {

// How an ONNX file stores values that a graph holds as bytes.
enum class Packing { kPlain, kFourBits, kFloat8 };

// Dequantizes constant int4 or float8 weights. Recipes make this operator for the ONNX writer, and no plan
// holds it. Scales are per-tensor, [outputs, 1] for per-channel, or [outputs, blocks] with one for each
// `block` of an output's weights.
struct StoredWeights {
  static constexpr std::string_view kName = "StoredWeights";
  static constexpr Arity kInputs{3, 3};
  Packing packing = Packing::kPlain;
  int64_t block = 0;

  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const {
    return TensorType{DType::kFloat32, inputs[0].shape};
  }
};

}  // namespace edgewise
