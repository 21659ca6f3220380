// The dot product instructions are newer than the set that this file is compiled for, so they are written in
// assembly. Only the tables of instruction sets that have them refer to these kernels.
#pragma once

#include "engine/kernels/vector/depthwise.h"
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

// Interleaving works within 128-bit blocks, so wider vectors first distribute their groups of four bytes.
class Zipper {
 public:
  using Rows = std::array<const uint8_t*, 4>;

  HWY_INLINE Zipper() {
    const Ints lane = hn::Iota(kInts, 0);
    order_ = hn::IndicesFromVec(
        kInts, hn::And(lane, hn::Set(kInts, 3)) * hn::Set(kInts, kLanes / 4) + hn::ShiftRight<2>(lane));
  }

  HWY_INLINE void four_vectors(const Rows& rows, int64_t at, int32_t* to) const {
    const Bytes a = load(rows[0] + at), b = load(rows[1] + at), c = load(rows[2] + at),
                d = load(rows[3] + at);
    store(hn::InterleaveLower(kBytes, a, b), hn::InterleaveLower(kBytes, c, d), to);
    store(hn::InterleaveUpper(kBytes, a, b), hn::InterleaveUpper(kBytes, c, d), to + 2 * kLanes);
  }

  template <class Access>
  static HWY_INLINE void one_vector(const Rows& rows, int64_t at, int32_t* to, Access access) {
    Ints quads = hn::Zero(kInts);
    EW_UNROLL for (int row = 3; row >= 0; --row) quads =
        hn::Or(hn::ShiftLeft<8>(quads), hn::PromoteTo(kInts, access.load(kU8, rows[row] + at)));
    access.store(hn::BitCast(kInts, to_signed(hn::BitCast(kBytes, quads))), kInts, to);
  }

 private:
  static HWY_INLINE Bytes to_signed(Bytes quantized) {
    return ByteDot::kInputOffset == 0 ? quantized
                                      : hn::Xor(quantized, hn::Set(kBytes, ByteDot::kInputOffset));
  }

  HWY_INLINE Bytes load(const uint8_t* from) const {
    const Bytes quantized = to_signed(hn::LoadU(kBytes, from));
    return kLanes == 4 ? quantized
                       : hn::BitCast(kBytes, hn::TableLookupLanes(hn::BitCast(kInts, quantized), order_));
  }

  static HWY_INLINE void store(Bytes first_pairs, Bytes second_pairs, int32_t* to) {
    const auto first = hn::BitCast(kWords, first_pairs), second = hn::BitCast(kWords, second_pairs);
    hn::StoreU(hn::BitCast(kInts, hn::InterleaveLower(kWords, first, second)), kInts, to);
    hn::StoreU(hn::BitCast(kInts, hn::InterleaveUpper(kWords, first, second)), kInts, to + kLanes);
  }

  decltype(hn::IndicesFromVec(kInts, Ints())) order_;
};

inline void zip_rows(const Block<uint8_t, int32_t>& block, const std::array<const uint8_t*, 3>& other_rows) {
  const Block<uint8_t, int32_t> b = block;
  const Zipper::Rows rows{b.from, other_rows[0], other_rows[1], other_rows[2]};
  const Zipper zipper;
  for (int64_t row = 0; row < b.rows; ++row) {
    const int64_t at = row * b.from_stride;
    int32_t* to = b.to + row * b.to_stride;
    if (b.columns >= 4 * kLanes) {
      for_each_overlapping<4 * kLanes>(
          b.columns, [&](int64_t c) EW_INLINE_LAMBDA { zipper.four_vectors(rows, at + c, to + c); });
    } else {
      cover_with_vectors(b.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
        Zipper::one_vector(rows, at + c, to + c, access);
      });
    }
  }
}

inline constexpr DepthwiseDots kDepthwiseDots{zip_rows, depthwise<ByteDot>, ByteDot::kInputOffset};

#endif

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
