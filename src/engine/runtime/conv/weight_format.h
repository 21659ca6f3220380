// Large weights stay as narrow in memory as they were in the plan. A block of them is widened into the L1
// cache just before use, which costs less than loading wide weights from memory.
#pragma once

#include <algorithm>
#include <cstring>

#include "engine/kernels/kernels.h"

namespace edgewise::runtime {

// `Weight` is what the kernel takes. Offsets and counts are in weights, and even.
template <class Weight>
class WeightFormat {
 public:
  // `bits` is enough for any of the `count` weights: 16 for fp16, and 8 or 4 for integers.
  WeightFormat(const kernels::Kernels& kernels, int64_t bits, int64_t count)
      : kernels_(&kernels), bits_(count < kWeightsWorthNarrowing ? kWideBits : std::min(bits, kWideBits)) {}

  bool is_narrow() const { return bits_ < kWideBits; }
  int64_t bytes(int64_t count) const { return count * bits_ / 8; }
  // The suffix of the kernel's name in a profile.
  std::string suffix() const { return is_narrow() ? fmt::format("_w{}", bits_) : ""; }

  void store(const Weight* weights, int64_t count, std::byte* packed, int64_t offset) const {
    std::byte* to = packed + bytes(offset);
    if (!is_narrow()) return void(std::memcpy(to, weights, bytes(count)));
    if constexpr (std::is_same_v<Weight, float>) {
      kernels_->to_half(weights, reinterpret_cast<Half*>(to), count);
    } else if constexpr (std::is_integral_v<Weight>) {
      if (bits_ == 8) return void(std::copy_n(weights, count, reinterpret_cast<int8_t*>(to)));
      for (int64_t i = 0; i < count; i += 2)
        *to++ = static_cast<std::byte>((weights[i] & 15) | (weights[i + 1] & 15) << 4);
    }
  }

  // Returns the weights in place, or widened into `scratch`.
  const Weight* fetch(const std::byte* packed, int64_t offset, int64_t count, Weight* scratch) const {
    const std::byte* from = packed + bytes(offset);
    if (!is_narrow()) return reinterpret_cast<const Weight*>(from);
    const auto* nibbles = reinterpret_cast<const uint8_t*>(from);
    if constexpr (std::is_same_v<Weight, float>) {
      kernels_->from_half(reinterpret_cast<const Half*>(from), scratch, count);
    } else if constexpr (std::is_same_v<Weight, int8_t>) {
      kernels_->nibbles_to_i8(nibbles, scratch, count);
    } else if constexpr (std::is_same_v<Weight, int16_t>) {
      bits_ == 4 ? kernels_->nibbles_to_i16(nibbles, scratch, count)
                 : kernels_->widen_bytes(reinterpret_cast<const int8_t*>(from), scratch, count);
    }
    return scratch;
  }

 private:
  static constexpr int64_t kWideBits = 8 * sizeof(Weight), kWeightsWorthNarrowing = 32 << 10;

  const kernels::Kernels* kernels_;
  int64_t bits_;
};

}  // namespace edgewise::runtime
