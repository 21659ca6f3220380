// Conversions that make narrow inputs and weights ready for the arithmetic kernels.
#pragma once

#include "engine/kernels/vector/overlap.h"
#include "engine/kernels/vector/quantization.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

inline void subtract_zero_i16(const Block<uint8_t, int16_t>& block, int32_t zero_point) {
  constexpr hn::Rebind<uint8_t, WordTag> kNarrow;
  const auto b = block;
  const auto zero = hn::Set(kWords, static_cast<int16_t>(zero_point));
  for (int64_t row = 0; row < b.rows; ++row) {
    cover_with_vectors<2 * kLanes>(b.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      const auto words = hn::PromoteTo(kWords, access.load(kNarrow, b.from + row * b.from_stride + c));
      access.store(words - zero, kWords, b.to + row * b.to_stride + c);
    });
  }
}

inline void subtract_zero_f32(const Block<uint8_t, float>& block, int32_t zero_point) {
  const auto b = block;
  const ZeroPointSubtractor minus_zero(zero_point);
  for (int64_t row = 0; row < b.rows; ++row) {
    const uint8_t* from = b.from + row * b.from_stride;
    float* to = b.to + row * b.to_stride;
    int64_t c = 0;
    for (; c + 4 * kLanes <= b.columns; c += 4 * kLanes) {
      EW_UNROLL for (int v = 0; v < 4; ++v)
          hn::StoreU(minus_zero(from + c + v * kLanes, FullVector{}), kFloats, to + c + v * kLanes);
    }
    if (b.columns < kLanes) {
      PartialVector{b.columns}.store(minus_zero(from, PartialVector{b.columns}), kFloats, to);
      continue;
    }
    for (; c < b.columns; c += kLanes) {
      const int64_t at = std::min(c, b.columns - kLanes);
      hn::StoreU(minus_zero(from + at, FullVector{}), kFloats, to + at);
    }
  }
}

inline void widen_bytes(const int8_t* from, int16_t* to, int64_t count) {
  constexpr hn::Rebind<int8_t, WordTag> kNarrow;
  for_each_vector<2 * kLanes>(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    access.store(hn::PromoteTo(kWords, access.load(kNarrow, from + i)), kWords, to + i);
  });
}

inline void dequantize_weights(const Block<int8_t, float>& block, const float* zeros, const float* scales) {
  const auto b = block;
  for_each_vector(b.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
    const Floats zero = access.load(kFloats, zeros + c), scale = access.load(kFloats, scales + c);
    for (int64_t row = 0; row < b.rows; ++row) {
      const auto quantized = access.load(hn::Rebind<int8_t, FloatTag>(), b.from + row * b.from_stride + c);
      access.store((hn::ConvertTo(kFloats, hn::PromoteTo(kInts, quantized)) - zero) * scale, kFloats,
                   b.to + row * b.to_stride + c);
    }
  });
}

// Each byte spreads over a lane of two T, with a nibble at the top of each. A shift then brings their signs.
template <class T>
void widen_nibbles(const uint8_t* from, T* to, int64_t count) {
  constexpr int kBits = 8 * sizeof(T);
  using PairTag = hn::Repartition<hwy::MakeWide<hwy::MakeUnsigned<T>>, FloatTag>;
  constexpr hn::Repartition<T, FloatTag> kWide;
  constexpr int64_t kPairs = hn::MaxLanes(PairTag());
  const auto widened = [&](int64_t pair, auto access) EW_INLINE_LAMBDA {
    const auto bytes = hn::PromoteTo(PairTag(), access.load(hn::Rebind<uint8_t, PairTag>(), from + pair));
    const auto tops = hn::Or(hn::ShiftLeft<kBits - 4>(bytes), hn::ShiftLeft<2 * kBits - 8>(bytes));
    return hn::ShiftRight<kBits - 4>(hn::BitCast(kWide, tops));
  };
  int64_t pair = 0;
  for (; pair + kPairs <= count / 2; pair += kPairs)
    hn::StoreU(widened(pair, FullVector{}), kWide, to + 2 * pair);
  if (const int64_t rest = count / 2 - pair)
    PartialVector{2 * rest}.store(widened(pair, PartialVector{rest}), kWide, to + 2 * pair);
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
