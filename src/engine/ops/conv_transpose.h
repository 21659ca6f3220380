#pragma once

#include "engine/ops/convolution.h"

namespace edgewise::ops {

// Inputs: x, weights and bias. The window slides over the output, and its padding is cropped from the output.
// Weights are [inputs, outputs of a group, rows, columns].
struct ConvTranspose {
  static constexpr std::string_view kName = "ConvTranspose";
  static constexpr Arity kInputs{3, 3};
  enum Input { kInput, kWeights, kBias };
  ConvGeometry geometry;
  int64_t extra_rows = 0, extra_columns = 0;  // ONNX's output_padding

  // Whether it can run as one ordinary convolution with output channels for each phase of the stride.
  bool suits_phases() const {
    const auto suits = [](const WindowAxis& axis) { return axis.dilation == 1 && axis.stride <= axis.size; };
    return geometry.groups == 1 && suits(geometry.window.rows) && suits(geometry.window.columns);
  }

  void fields(FieldVisitor& visit) {
    geometry.fields(visit);
    visit("extra_rows", extra_rows);
    visit("extra_columns", extra_columns);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
  int64_t macs(const TensorTypes& inputs, const TensorType& /*output*/) const {
    return saturating_multiply(inputs[kInput].elements(), inputs[kWeights].extent(1, 4));
  }
};

}  // namespace edgewise::ops
