// The transforms of Winograd's method, from Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks".
#pragma once

#include <bit>

#include "kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// x * kFactor + y. Integers wrap.
template <int kFactor, class V>
HWY_INLINE V scale_add(V x, V y) {
  if constexpr (std::is_same_v<V, Floats>) {
    return hn::MulAdd(x, hn::Set(kFloats, kFactor), y);
  } else {
    const V scaled = hn::ShiftLeft<std::countr_zero(unsigned{kFactor < 0 ? -kFactor : kFactor})>(x);
    return kFactor < 0 ? y - scaled : y + scaled;
  }
}

struct F2 {
  static constexpr int kTile = 2;
  static constexpr std::array<int, 3> kG[] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  static constexpr int kGainShift = 2, kOddGain = 1;
  static constexpr uint32_t kOddGainInverse = 1;

  template <class V>
  static HWY_INLINE void input(const V (&d)[4], V (&t)[4]) {
    t[0] = d[0] - d[2], t[1] = d[1] + d[2], t[2] = d[2] - d[1], t[3] = d[1] - d[3];
  }
  template <class V>
  static HWY_INLINE void output(const V (&m)[4], V (&y)[2]) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] - m[3];
  }
};

// G is 24 times the usual one. Its last row is only 6 times, so that int8 weights stay within 16 bits, and
// the output transform supplies the other 4. Transformed inputs stay within 100 x 255.
struct F4 {
  static constexpr int kTile = 4;
  static constexpr std::array<int, 3> kG[] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                              {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  static constexpr int kGainShift = 6, kOddGain = 9;
  static constexpr uint32_t kOddGainInverse = 0x38e38e39;  // modulo 2^32

  template <class V>
  static HWY_INLINE void input(const V (&d)[6], V (&t)[6]) {
    const V even = scale_add<-4>(d[2], d[4]), odd = scale_add<-4>(d[1], d[3]);
    const V even_step = d[4] - d[2], odd_step = d[3] - d[1];
    t[0] = scale_add<4>(d[0] - d[2], even_step);
    t[1] = even + odd;
    t[2] = even - odd;
    t[3] = scale_add<2>(odd_step, even_step);
    t[4] = scale_add<-2>(odd_step, even_step);
    t[5] = scale_add<-4>(odd_step, d[5] - d[3]);
  }
  template <class V>
  static HWY_INLINE void output(const V (&m)[6], V (&y)[4]) {
    const V near_sum = m[1] + m[2], near_step = m[1] - m[2], far_sum = m[3] + m[4], far_step = m[3] - m[4];
    y[0] = m[0] + near_sum + far_sum;
    y[1] = scale_add<2>(far_step, near_step);
    y[2] = scale_add<4>(far_sum, near_sum);
    y[3] = scale_add<4>(m[5], scale_add<8>(far_step, near_step));
  }
};

template <class F, class T>
void winograd_input(const WinogradInput<T>& row) {
  constexpr int kSide = F::kTile + 2;
  constexpr hn::ScalableTag<T> kTag;
  using V = hn::Vec<hn::ScalableTag<T>>;
  const WinogradInput<T> w = row;
  for (int64_t tile = 0; tile < w.tiles; ++tile) {
    for_each_vector<hn::MaxLanes(kTag)>(w.channels, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      V across[kSide][kSide], line[kSide], result[kSide];
      const T* from = w.input + tile * F::kTile * w.channels + c;
      for (int y = 0; y < kSide; ++y) {
        EW_UNROLL for (int x = 0; x < kSide; ++x) line[x] =
            access.load(kTag, from + y * w.row_stride + x * w.channels);
        F::input(line, across[y]);
      }
      T* to = w.output + tile * w.channels + c;
      for (int x = 0; x < kSide; ++x) {
        EW_UNROLL for (int y = 0; y < kSide; ++y) line[y] = across[y][x];
        F::input(line, result);
        EW_UNROLL for (int y = 0; y < kSide; ++y)
            access.store(result[y], kTag, to + (y * kSide + x) * w.position_stride);
      }
    });
  }
}

template <class F, class Access>
HWY_INLINE Floats finish_winograd(const WinogradOutput<float>& w, Floats sum, int64_t c, int64_t at,
                                  Access access) {
  sum += access.load(kFloats, w.bias + c);
  if (w.residual) sum += access.load(kFloats, w.residual + at);
  return Bounds(w.clamp).keeping_nan(sum);
}

template <class F, class Access>
HWY_INLINE Ints finish_winograd(const WinogradOutput<int32_t>& /*w*/, Ints sum, int64_t /*c*/, int64_t /*at*/,
                                Access /*access*/) {
  static_assert(F::kOddGain * F::kOddGainInverse == 1);
  if constexpr (F::kOddGain != 1) sum *= hn::Set(kInts, static_cast<int32_t>(F::kOddGainInverse));
  return hn::ShiftRight<F::kGainShift>(sum);
}

template <class F, class Sum>
void winograd_output(const WinogradOutput<Sum>& row) {
  constexpr int kSide = F::kTile + 2;
  constexpr hn::ScalableTag<Sum> kTag;
  using V = hn::Vec<hn::ScalableTag<Sum>>;
  const WinogradOutput<Sum> w = row;
  for (int64_t left = 0; left < w.width; left += F::kTile) {
    for_each_vector(w.channels, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      V down[kSide][F::kTile], line[kSide], result[F::kTile];
      const Sum* from = w.sums + left / F::kTile * w.tile_stride + c;
      for (int x = 0; x < kSide; ++x) {
        EW_UNROLL for (int y = 0; y < kSide; ++y) line[y] =
            hn::LoadU(kTag, from + (y * kSide + x) * w.position_stride);
        F::output(line, down[x]);
      }
      for (int64_t y = 0; y < w.rows; ++y) {
        EW_UNROLL for (int x = 0; x < kSide; ++x) line[x] = down[x][y];
        F::output(line, result);
        EW_UNROLL for (int x = 0; x < F::kTile; ++x) {
          const int64_t at = y * w.row_stride + (left + x) * w.pixel_stride + c;
          if (left + x < w.width)
            access.store(finish_winograd<F>(w, result[x], c, at, access), kTag, w.output + at);
        }
      }
    });
  }
}

template <class F>
inline constexpr WinogradKernels kWinogradOf{F::kTile,
                                             F::kG,
                                             int64_t{F::kOddGain} << F::kGainShift,
                                             int64_t{1} << (31 - F::kGainShift),
                                             winograd_input<F, float>,
                                             winograd_output<F, float>,
                                             winograd_input<F, int16_t>,
                                             winograd_output<F, int32_t>};

inline constexpr WinogradKernels kWinograd[] = {kWinogradOf<F2>, kWinogradOf<F4>};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
