// Rounds floats to uint8. Four vectors of floats are packed at once, which takes a fraction of the shuffles
// that packing each vector would.
#pragma once

#include <algorithm>
#include <bit>

#include "engine/kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

using ByteTag = hn::Repartition<uint8_t, FloatTag>;
using WordTag = hn::Repartition<int16_t, FloatTag>;
using Bytes = hn::Vec<ByteTag>;
inline constexpr ByteTag kBytes;
inline constexpr WordTag kWords;

// Adding this to a small float rounds it to an integer, ties to even, which is then in the low bits.
inline constexpr float kRoundingShift = 0x1.8p23f;

#if HWY_ARCH_X86

// ops::Rounding, in registers. The conversion gives the lowest integer for NaN, and the packs saturate, so
// the lower bound can wait until one instruction applies it to all four vectors.
class Rounder {
 public:
  explicit Rounder(const ops::Rounding& rounding)
      : high_(hn::Set(kFloats, rounding.clamp.high)),
        zero_point_(hn::Set(kWords, static_cast<int16_t>(rounding.zero_point))),
        lowest_(hn::Set(kBytes,
                        static_cast<uint8_t>(std::bit_cast<uint32_t>(rounding.clamp.low + kRoundingShift) +
                                             rounding.zero_point))) {}

  HWY_INLINE Bytes operator()(Floats a, Floats b, Floats c, Floats d) const {
    const hn::Vec<WordTag> first = words(a, b), second = words(c, d);
#if HWY_TARGET == HWY_AVX2
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);  // packs work on 128 bits at a time
    const Bytes quantized{_mm256_permutevar8x32_epi32(_mm256_packus_epi16(first.raw, second.raw), order)};
#else
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const Bytes quantized{
        _mm512_permutex2var_epi32(_mm512_packus_epi16(first.raw, second.raw), order, order)};
#endif
    return hn::Max(quantized, lowest_);
  }

 private:
  HWY_INLINE hn::Vec<WordTag> words(Floats a, Floats b) const {
    a = hn::Min(high_, a), b = hn::Min(high_, b);
#if HWY_TARGET == HWY_AVX2
    const hn::Vec<WordTag> both{_mm256_packs_epi32(_mm256_cvtps_epi32(a.raw), _mm256_cvtps_epi32(b.raw))};
#else
    const hn::Vec<WordTag> both{
        _mm512_packs_epi32(_mm512_maskz_cvtps_epi32(0xffff, a.raw), _mm512_maskz_cvtps_epi32(0xffff, b.raw))};
#endif
    return hn::SaturatedAdd(both, zero_point_);
  }

  Floats high_;
  hn::Vec<WordTag> zero_point_;
  Bytes lowest_;
};

#else

// ops::Rounding, in registers.
class Rounder {
 public:
  explicit Rounder(const ops::Rounding& rounding)
      : bounds_(rounding.clamp), zero_point_(hn::Set(kBytes, static_cast<uint8_t>(rounding.zero_point))) {}

  HWY_INLINE Bytes operator()(Floats a, Floats b, Floats c, Floats d) const {
    return hn::ConcatEven(kBytes, words(c, d), words(a, b)) + zero_point_;
  }

 private:
  HWY_INLINE Bytes words(Floats a, Floats b) const {
    const Floats shift = hn::Set(kFloats, kRoundingShift);
    return hn::BitCast(kBytes, hn::ConcatEven(kWords, hn::BitCast(kWords, bounds_.lowering_nan(b) + shift),
                                              hn::BitCast(kWords, bounds_.lowering_nan(a) + shift)));
  }

  Bounds bounds_;
  Bytes zero_point_;
};

#endif

// Rounds real(row, column, access) into a block of uint8. Each element is read once, before it is written.
template <class Real>
class QuantizedWriter {
 public:
  QuantizedWriter(const ops::Rounding& rounding, uint8_t* output, int64_t stride, int64_t rows, Real real)
      : round_(rounding), output_(output), stride_(stride), rows_(rows), real_(real) {}

  HWY_INLINE void write(int64_t column, int64_t end) const {
    if (const int64_t wide_end = end - (end - column) % (4 * kLanes); wide_end > column)
      write_wide(std::exchange(column, wide_end), wide_end);
    if (end - column >= 2 * kLanes) write_two_rows_at_once(std::exchange(column, column + 2 * kLanes));
    if (end - column >= kLanes) write_four_rows_at_once(std::exchange(column, column + kLanes));
    if (end > column) write_rest(column, PartialVector{end - column});
  }

 private:
  static constexpr hn::Half<ByteTag> kHalf{};

  HWY_INLINE Floats at(int64_t row, int64_t column) const { return real_(row, column, FullVector{}); }

  HWY_INLINE void write_wide(int64_t first, int64_t end) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t c = first; c < end; c += 4 * kLanes) {
        hn::StoreU(round_(at(row, c), at(row, c + kLanes), at(row, c + 2 * kLanes), at(row, c + 3 * kLanes)),
                   kBytes, output_ + row * stride_ + c);
      }
    }
  }

  // Past the last row, that row is written again.
  HWY_INLINE void write_two_rows_at_once(int64_t c) const {
    for (int64_t row = 0; row < rows_; row += 2) {
      const int64_t next = std::min(row + 1, rows_ - 1);
      const Bytes quantized = round_(at(row, c), at(row, c + kLanes), at(next, c), at(next, c + kLanes));
      hn::StoreU(hn::LowerHalf(kHalf, quantized), kHalf, output_ + row * stride_ + c);
      hn::StoreU(hn::UpperHalf(kHalf, quantized), kHalf, output_ + next * stride_ + c);
    }
  }

  HWY_INLINE void write_four_rows_at_once(int64_t c) const {
    for (int64_t row = 0; row < rows_; row += 4) {
      int64_t rows[4];
      EW_UNROLL for (int i = 0; i < 4; ++i) rows[i] = std::min(row + i, rows_ - 1);
      const Bytes quantized = round_(at(rows[0], c), at(rows[1], c), at(rows[2], c), at(rows[3], c));
      EW_UNROLL for (int i = 0; i < 4; i += 2) {
        const auto two = i == 0 ? hn::LowerHalf(kHalf, quantized) : hn::UpperHalf(kHalf, quantized);
        hn::StoreU(hn::LowerHalf(kU8, two), kU8, output_ + rows[i] * stride_ + c);
        hn::StoreU(hn::UpperHalf(kU8, two), kU8, output_ + rows[i + 1] * stride_ + c);
      }
    }
  }

  HWY_INLINE void write_rest(int64_t c, PartialVector access) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const Floats x = real_(row, c, access);
      access.store(hn::LowerHalf(kU8, hn::LowerHalf(kHalf, round_(x, x, x, x))), kU8,
                   output_ + row * stride_ + c);
    }
  }

  Rounder round_;
  uint8_t* output_;
  int64_t stride_, rows_;
  Real real_;
};

// As QuantizedWriter, for one run of values from real(index, access).
template <class Real>
HWY_INLINE void write_quantized(const ops::Rounding& rounding, uint8_t* output, int64_t count, Real real) {
  const Rounder round(rounding);
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    const auto at = [&](int v) EW_INLINE_LAMBDA { return real(i + v * kLanes, FullVector{}); };
    hn::StoreU(round(at(0), at(1), at(2), at(3)), kBytes, output + i);
  }
  for_each_vector(count - i, [&](int64_t rest, auto access) EW_INLINE_LAMBDA {
    const Floats x = real(i + rest, access);
    access.store(hn::LowerHalf(kU8, hn::LowerHalf(hn::Half<ByteTag>(), round(x, x, x, x))), kU8,
                 output + i + rest);
  });
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
