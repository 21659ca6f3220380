// The integer arithmetic. Activations are uint8. A step forms an exact integer sum, scales it in float32 with
// each multiplication and addition rounded on its own (no FMA), and quantizes the result with Rounding.
#pragma once

#include "engine/ops/clamp.h"
#include "engine/ops/op.h"

namespace edgewise::ops {

// The last stage of every requantization: round(clamp(x)) + zero_point as uint8, with ties to even. x has
// already been divided by the output's scale.
struct Rounding {
  Clamp clamp{0, 255};
  int64_t zero_point = 0;

  // Saturates at the ends of uint8, and at `bounds` (relative to the zero point) where they are tighter.
  static Rounding to_uint8(int64_t zero_point, const Clamp& bounds = {});
  void fields(FieldVisitor& visit) {
    visit("clamp", clamp);
    visit("zero_point", zero_point);
  }
  // Fails unless every result fits in uint8.
  Result<void> check() const;
};

Result<void> check_zero_point(int64_t zero_point);

// Inputs: x, scale and zero point. Gives saturate(round(x / scale) + zero point), in the zero point's type.
// The scale and the zero point have one shape, which broadcasts to x.
struct Quantize {
  static constexpr std::string_view kName = "Quantize";
  static constexpr Arity kInputs{3, 3};
  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: q, scale and zero point. Gives (q - zero point) * scale, in the scale's type.
struct Dequantize {
  static constexpr std::string_view kName = "Dequantize";
  static constexpr Arity kInputs{3, 3};
  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Input: float32 x. Gives x as uint8, and the scale and zero point that span its range, as ONNX's
// DynamicQuantizeLinear does.
struct DynamicQuantize {
  static constexpr std::string_view kName = "DynamicQuantize";
  static constexpr Arity kInputs{1, 1};

  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorTypes> infer(const TensorTypes& inputs) const;
};

// Inputs: a and b, of one shape. Gives rounding((a - a_zero) * a_scale + (b - b_zero) * b_scale).
struct QuantizedAdd {
  static constexpr std::string_view kName = "QuantizedAdd";
  static constexpr Arity kInputs{2, 2};
  int64_t a_zero = 0, b_zero = 0;
  float a_scale = 1, b_scale = 1;
  Rounding rounding;

  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: a and b, broadcast. Gives rounding(float((a - a_zero) * (b - b_zero)) * scale).
// b may be float32, as a squeeze-and-excite gate is. It then has no zero point, and a has the result's shape.
struct QuantizedMul {
  static constexpr std::string_view kName = "QuantizedMul";
  static constexpr Arity kInputs{2, 2};
  int64_t a_zero = 0, b_zero = 0;
  float scale = 1;
  Rounding rounding;

  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: x and a table. Gives table[x], where the bits of an 8-bit x index 256 8-bit entries. Any function
// of one quantized value is such a table.
struct Lookup {
  static constexpr std::string_view kName = "Lookup";
  static constexpr Arity kInputs{2, 2};
  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
