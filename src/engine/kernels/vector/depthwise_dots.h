#pragma once

#include "engine/kernels/vector/byte_dot.h"
#include "engine/kernels/vector/depthwise.h"
#include "engine/kernels/vector/depthwise_3x3.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

#if !HWY_ARCH_ARM_V7

inline void zip_rows(const Block<uint8_t, int32_t>& block, const std::array<const uint8_t*, 3>& other_rows) {
  const Block<uint8_t, int32_t> b = block;
  const std::array<const uint8_t*, 4> rows{b.from, other_rows[0], other_rows[1], other_rows[2]};
  const Zipper zipper;
  for (int64_t pixel = 0; pixel < b.rows; ++pixel) {
    const int64_t at = pixel * b.from_stride;
    int32_t* to = b.to + pixel * b.to_stride;
    if (b.columns >= 4 * kLanes) {
      for_each_overlapping<4 * kLanes>(b.columns, [&](int64_t c) EW_INLINE_LAMBDA {
        const auto load = [&](int row) EW_INLINE_LAMBDA { return hn::LoadU(kBytes, rows[row] + at + c); };
        Ints quads[4];
        zipper.zip(load(0), load(1), load(2), load(3), quads);
        EW_UNROLL for (int v = 0; v < 4; ++v) hn::StoreU(quads[v], kInts, to + c + v * kLanes);
      });
    } else {
      cover_with_vectors(b.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
        Ints quads = hn::Zero(kInts);
        EW_UNROLL for (int row = 3; row >= 0; --row) quads =
            hn::Or(hn::ShiftLeft<8>(quads), hn::PromoteTo(kInts, access.load(kU8, rows[row] + at + c)));
        access.store(hn::BitCast(kInts, Zipper::to_signed(hn::BitCast(kBytes, quads))), kInts, to + c);
      });
    }
  }
}

inline constexpr DepthwiseDots kDepthwiseDots{zip_rows, depthwise<ByteDot>, depthwise_3x3,
                                              ByteDot::kInputOffset};

#endif

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
