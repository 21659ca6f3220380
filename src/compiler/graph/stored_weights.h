#pragma once

#include "engine/ops/op.h"

namespace edgewise {

// How a file holds what a graph has as bytes.
enum class Packing { kPlain, kFourBits, kFloat8 };

// Constant levels, scales and zero points: a layer's float32 weights, in a form that only ONNX has. Recipes
// make it for the writer, and no plan holds it. Scales are single, or [outputs, 1], or [outputs, blocks] with
// one for each `block` of an output's weights, in their stored order.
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
