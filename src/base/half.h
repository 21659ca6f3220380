#pragma once

#include <bit>
#include <cstdint>

namespace edgewise {

// An IEEE 754 binary16 number, for storage. Conversion from float rounds ties to even.
class Half {
 public:
  static constexpr float kLargest = 65504.0f;

  Half() = default;

  explicit Half(float value) {
    const uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7fffffff;
    if (magnitude >= 0x47800000) {  // 65536 and up
      bits_ = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (magnitude < 0x38800000) {
      // Subnormal. Floats near 0.5 have the spacing of fp16 subnormals, so the addition does the rounding.
      bits_ = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) - 0x3f000000;
    } else {
      bits_ = (magnitude - kBiasDifference + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    bits_ |= std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  }

  explicit operator float() const {
    const uint32_t magnitude = bits_ & 0x7fff;
    uint32_t wide = (magnitude << 13) + kBiasDifference;
    if (magnitude >= 0x7c00) wide += kBiasDifference;
    if (magnitude < 0x400) wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    return std::bit_cast<float>(wide | uint32_t{bits_ & 0x8000u} << 16);
  }

 private:
  static constexpr uint32_t kBiasDifference = (127 - 15) << 23;
  uint16_t bits_;
};

}  // namespace edgewise
