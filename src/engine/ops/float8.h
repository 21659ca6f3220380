// FLOAT8E4M3FN: a sign, four bits of exponent and three of fraction, with no infinity. A tensor holds the
// bits as uint8. No supported CPU computes with it, so ToFloat8 and FromFloat8 only emulate its rounding.
#pragma once

#include <bit>
#include <cmath>

#include "engine/ops/op.h"

namespace edgewise::ops {

struct Float8 {
  static constexpr float kLargest = 448;
  static constexpr uint8_t kNan = 0x7f, kSign = 0x80;

  // Ties go to even. A value that rounds past kLargest saturates, or becomes NaN if `saturates` is false.
  static uint8_t from(float x, bool saturates = true) {
    const uint8_t sign = std::signbit(x) ? kSign : 0;
    const float magnitude = std::abs(x);
    if (!(magnitude <= 464)) return sign | (saturates && !std::isnan(x) ? kNan - 1 : kNan);
    if (magnitude < 0x1p-6f)
      return sign | (std::bit_cast<uint32_t>(magnitude + 0x1p14f) & 15);  // the sum rounds to steps of 2^-9
    const auto bits = std::bit_cast<uint32_t>(magnitude);
    return sign | (((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - (120 << 3));
  }

  static float value_of(uint8_t bits) {
    const uint32_t code = bits & kNan;
    const float magnitude = code == kNan ? NAN
                            : code < 8   ? code * 0x1p-9f
                                         : std::bit_cast<float>((code + (120 << 3)) << 20);
    return bits & kSign ? -magnitude : magnitude;
  }
};

// Inputs: x, and a scale that broadcasts to x. Gives the float8 bits of x / scale.
struct ToFloat8 {
  static constexpr std::string_view kName = "ToFloat8";
  static constexpr Arity kInputs{2, 2};
  bool saturates = true;

  void fields(FieldVisitor& visit) { visit("saturates", saturates); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: float8 bits, and a scale that broadcasts to them. Gives value * scale, in the scale's type.
struct FromFloat8 {
  static constexpr std::string_view kName = "FromFloat8";
  static constexpr Arity kInputs{2, 2};
  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
