#pragma once

#include "kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// vpmaddwd: pairs of 16-bit products, summed in 32 bits. Unlike vpmaddubsw, it cannot saturate.
struct WordDot {
  using Input = int16_t;
  using Sum = int32_t;
  static constexpr int64_t kDepth = 2;

  static HWY_INLINE Ints load(const int16_t* weights) {
    return hn::BitCast(kInts, hn::LoadU(hn::ScalableTag<int16_t>(), weights));
  }
  static HWY_INLINE Ints broadcast(const int16_t* input) {
    int32_t pair = 0;
    std::memcpy(&pair, input, sizeof pair);
    return hn::Set(kInts, pair);
  }
  // In assembly, because compilers hoist all of a tile's products above its additions and then spill the
  // sums.
  static HWY_INLINE Ints accumulate(Ints sum, Ints x, Ints w) {
    Ints product;
    asm("vpmaddwd %[x], %[w], %[product]\n\tvpaddd %[product], %[sum], %[sum]"
        : [sum] "+v"(sum.raw), [product] "=&v"(product.raw)
        : [x] "v"(x.raw), [w] "v"(w.raw));
    return sum;
  }
};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
