// The dot product instructions are newer than the set that this file is compiled for, so they are written in
// assembly. Only the tables of instruction sets that have them refer to these kernels.
#pragma once

#include "engine/kernels/vector/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

#if !HWY_ARCH_ARM_V7

struct ByteDot {
  using Lane = int32_t;
  static constexpr uint8_t kInputOffset = HWY_ARCH_X86 ? 0 : 128;

  static HWY_INLINE void accumulate(Ints& sum, Ints x, Ints w) {
    auto raw = sum.raw;  // GCC keeps a member that is an operand in memory
#if HWY_ARCH_ARM_A64
    asm(EW_NEWER_INSTRUCTION "sdot %0.4s, %1.16b, %2.16b" : "+w"(raw) : "w"(x.raw), "w"(w.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(x.raw), "x"(w.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(w.raw));
#endif
    sum = Ints{raw};
  }
};

// Makes the quads that DepthwiseDots describes.
class Zipper {
 public:
  HWY_INLINE Zipper() {
    const Ints lane = hn::Iota(kInts, 0);
    order_ = hn::IndicesFromVec(
        kInts, hn::And(lane, hn::Set(kInts, 3)) * hn::Set(kInts, kLanes / 4) + hn::ShiftRight<2>(lane));
  }

  HWY_INLINE void zip(Bytes a, Bytes b, Bytes c, Bytes d, Ints (&quads)[4]) const {
    a = spread(a), b = spread(b), c = spread(c), d = spread(d);
    zip_pairs(hn::InterleaveLower(kBytes, a, b), hn::InterleaveLower(kBytes, c, d), quads[0], quads[1]);
    zip_pairs(hn::InterleaveUpper(kBytes, a, b), hn::InterleaveUpper(kBytes, c, d), quads[2], quads[3]);
  }

  static HWY_INLINE Bytes to_signed(Bytes quantized) {
    return ByteDot::kInputOffset == 0 ? quantized
                                      : hn::Xor(quantized, hn::Set(kBytes, ByteDot::kInputOffset));
  }

 private:
  // Interleaving works within 128-bit blocks, so wider vectors first distribute their groups of four bytes.
  HWY_INLINE Bytes spread(Bytes row) const {
    row = to_signed(row);
    return kLanes == 4 ? row : hn::BitCast(kBytes, hn::TableLookupLanes(hn::BitCast(kInts, row), order_));
  }

  static HWY_INLINE void zip_pairs(Bytes first_pairs, Bytes second_pairs, Ints& lower, Ints& upper) {
    const auto first = hn::BitCast(kWords, first_pairs), second = hn::BitCast(kWords, second_pairs);
    lower = hn::BitCast(kInts, hn::InterleaveLower(kWords, first, second));
    upper = hn::BitCast(kInts, hn::InterleaveUpper(kWords, first, second));
  }

  decltype(hn::IndicesFromVec(kInts, Ints())) order_;
};

#endif

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
