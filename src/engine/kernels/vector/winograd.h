// The transforms of Winograd's method, from Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks". Each set has them for one axis: of inputs, of weights (kG, and spread() for all its rows), and
// of outputs.
#pragma once

#include <array>
#include <bit>
#include <numbers>

#include "engine/kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// x * kFactor + y, for a power of two. Integers wrap.
template <int kFactor, class V>
HWY_INLINE V scale_add(V x, V y) {
  const V scaled = hn::ShiftLeft<std::countr_zero(unsigned{kFactor < 0 ? -kFactor : kFactor})>(x);
  return kFactor < 0 ? y - scaled : y + scaled;
}

HWY_INLINE Floats scale_add(float factor, Floats x, Floats y) {
  return hn::MulAdd(x, hn::Set(kFloats, factor), y);
}

// G is twice the paper's, so that it holds integers.
template <class T>
struct F2 {
  using Input = T;
  static constexpr int kTile = 2;
  static constexpr std::array<T, 3> kG[] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  static constexpr T kRowFactor = std::is_integral_v<T> ? 1 : 0.25;  // floats undo that in the weights
  static constexpr int kGainShift = 2;
  static constexpr uint32_t kOddGainInverse = 1;

  template <class V>
  static HWY_INLINE void input(const V (&d)[4], V (&t)[4]) {
    t[0] = d[0] - d[2], t[1] = d[1] + d[2], t[2] = d[2] - d[1], t[3] = d[1] - d[3];
  }
  template <class V>
  static HWY_INLINE void spread(const V (&w)[3], V (&t)[4]) {
    const V ends = w[0] + w[2];
    t[0] = w[0] + w[0], t[1] = ends + w[1], t[2] = ends - w[1], t[3] = w[2] + w[2];
  }
  template <class V>
  static HWY_INLINE void output(const V (&m)[4], V (&y)[2]) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] - m[3];
  }
};

// The points 0, +-1 and +-2. G is 24 times the paper's. Its last row is only 6 times, so that int8 weights
// stay within 16 bits, and the output transform supplies the other 4. Inputs stay within 100 x 255. Sums come
// out 9 x 64 times too large, and 9 has an inverse modulo 2^32.
struct IntegerF4 {
  using Input = int16_t;
  static constexpr int kTile = 4;
  static constexpr std::array<int16_t, 3> kG[] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                                  {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  static constexpr int16_t kRowFactor = 1;
  static constexpr int kGainShift = 6;
  static constexpr uint32_t kOddGainInverse = 0x38e38e39;
  static_assert(9 * kOddGainInverse == 1);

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
  static HWY_INLINE void spread(const V (&w)[3], V (&t)[6]) {
    const hn::DFromV<V> tag;
    const V ends = w[0] + w[2], even = scale_add<4>(w[2], w[0]), odd = w[1] + w[1];
    t[0] = w[0] * hn::Set(tag, 6);
    t[1] = (ends + w[1]) * hn::Set(tag, -4);
    t[2] = hn::ShiftLeft<2>(w[1] - ends);
    t[3] = even + odd;
    t[4] = even - odd;
    t[5] = w[2] * hn::Set(tag, 6);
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

// The points 0, +-1/sqrt(2) and +-sqrt(2), which lose fewer bits than integer points do.
struct FloatF4 {
  using Input = float;
  static constexpr int kTile = 4;
  static constexpr float kFar = std::numbers::sqrt2_v<float>, kNear = kFar / 2;
  static constexpr std::array<float, 3> kG[] = {{1, 0, 0},
                                                {-2.0f / 3, -kFar / 3, -1.0f / 3},
                                                {-2.0f / 3, kFar / 3, -1.0f / 3},
                                                {1.0f / 6, kNear / 3, 1.0f / 3},
                                                {1.0f / 6, -kNear / 3, 1.0f / 3},
                                                {0, 0, 1}};
  static constexpr float kRowFactor = 1;

  static HWY_INLINE void input(const Floats (&d)[6], Floats (&t)[6]) {
    const Floats near_even = scale_add(-2, d[2], d[4]), near_odd = scale_add(-2, d[1], d[3]);
    const Floats far_even = scale_add(-0.5f, d[2], d[4]), far_odd = scale_add(-0.5f, d[1], d[3]);
    t[0] = scale_add(-2.5f, d[2], d[0] + d[4]);
    t[1] = scale_add(kNear, near_odd, near_even);
    t[2] = hn::NegMulAdd(near_odd, hn::Set(kFloats, kNear), near_even);
    t[3] = scale_add(kFar, far_odd, far_even);
    t[4] = hn::NegMulAdd(far_odd, hn::Set(kFloats, kFar), far_even);
    t[5] = scale_add(-2.5f, d[3], d[1] + d[5]);
  }
  static HWY_INLINE void spread(const Floats (&w)[3], Floats (&t)[6]) {
    t[0] = w[0], t[5] = w[2];
    EW_UNROLL for (int i = 1; i < 5; i += 2) {
      const Floats even = scale_add(kG[i][0], w[0], w[2] * hn::Set(kFloats, kG[i][2]));
      t[i] = scale_add(kG[i][1], w[1], even);
      t[i + 1] = hn::NegMulAdd(w[1], hn::Set(kFloats, kG[i][1]), even);
    }
  }
  static HWY_INLINE void output(const Floats (&m)[6], Floats (&y)[4]) {
    const Floats near_sum = m[1] + m[2], near_step = m[1] - m[2], far_sum = m[3] + m[4],
                 far_step = m[3] - m[4];
    y[0] = m[0] + near_sum + far_sum;
    y[1] = scale_add(2, far_step, near_step) * hn::Set(kFloats, kNear);
    y[2] = scale_add(0.5f, near_sum, far_sum + far_sum);
    y[3] = scale_add(kNear / 2, scale_add(8, far_step, near_step), m[5]);
  }
};

// Without its sign, a float orders as its bits do, with NaN above infinity.
inline float copy_with_max_abs(const Block<float, float>& block) {
  const auto b = block;
  Ints largest = hn::Zero(kInts);
  for (int64_t row = 0; row < b.rows; ++row) {
    const float* from = b.from + row * b.from_stride;
    float* to = b.to + row * b.to_stride;
    for_each_vector(b.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      const Floats x = access.load(kFloats, from + c);
      access.store(x, kFloats, to + c);
      largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(x)));
    });
  }
  return hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(kInts, largest)));
}

template <class F, class T = typename F::Input>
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

template <class F, class T = typename F::Input>
void winograd_weights(const T* taps, int64_t count, int64_t stride, int64_t row, T* output) {
  constexpr hn::ScalableTag<T> kTag;
  using V = hn::Vec<hn::ScalableTag<T>>;
  V g[3];
  for (int y = 0; y < 3; ++y) g[y] = hn::Set(kTag, static_cast<T>(F::kG[row][y] * F::kRowFactor));
  // The first and the last row of G pick one row of taps.
  const bool picks = row == 0 || row == F::kTile + 1;
  const V pick = row == 0 ? g[0] : g[2];
  if (picks && row > 0) taps += 6 * stride;
  for_each_vector<hn::MaxLanes(kTag)>(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    const auto tap = [&](int index) EW_INLINE_LAMBDA { return access.load(kTag, taps + index * stride + i); };
    V line[3], result[F::kTile + 2];
    if (picks) {
      EW_UNROLL for (int x = 0; x < 3; ++x) line[x] = tap(x) * pick;
    } else if constexpr (std::is_integral_v<T>) {
      EW_UNROLL for (int x = 0; x < 3; ++x) line[x] = tap(x) * g[0] + tap(3 + x) * g[1] + tap(6 + x) * g[2];
    } else {
      EW_UNROLL for (int x = 0; x < 3; ++x) line[x] =
          hn::MulAdd(tap(x), g[0], hn::MulAdd(tap(3 + x), g[1], tap(6 + x) * g[2]));
    }
    F::spread(line, result);
    EW_UNROLL for (int x = 0; x < F::kTile + 2; ++x) access.store(result[x], kTag, output + x * stride + i);
  });
}

template <class F, class Access>
HWY_INLINE Floats finish_winograd(const WinogradOutput<float>& w, Floats sum, int64_t pixel, int64_t c,
                                  Access access) {
  sum += access.load(kFloats, w.bias + c);
  if (w.residual) sum += access.load(kFloats, w.residual + pixel * w.residual_pitch + c);
  return Bounds(w.clamp).keeping_nan(sum);
}

template <class F, class Access>
HWY_INLINE Ints finish_winograd(const WinogradOutput<int32_t>& /*w*/, Ints sum, int64_t /*pixel*/,
                                int64_t /*c*/, Access /*access*/) {
  if constexpr (F::kOddGainInverse != 1) sum *= hn::Set(kInts, static_cast<int32_t>(F::kOddGainInverse));
  return hn::ShiftRight<F::kGainShift>(sum);
}

template <class F, class Sum = SumOf<typename F::Input>>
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
          const int64_t pixel = y * w.width + left + x;
          if (left + x < w.width)
            access.store(finish_winograd<F>(w, result[x], pixel, c, access), kTag,
                         w.output + pixel * w.output_pitch + c);
        }
      }
    });
  }
}

template <class F>
constexpr WinogradKernels<typename F::Input> winograd_kernels(int64_t sum_limit) {
  return {F::kTile, sum_limit, winograd_input<F>, winograd_weights<F>, winograd_output<F>};
}

inline constexpr WinogradKernels<float> kWinogradF32[] = {winograd_kernels<F2<float>>(INT64_MAX),
                                                          winograd_kernels<FloatF4>(INT64_MAX)};
inline constexpr WinogradKernels<int16_t> kWinogradI16[] = {
    winograd_kernels<F2<int16_t>>(int64_t{1} << (31 - F2<int16_t>::kGainShift)),
    winograd_kernels<IntegerF4>(int64_t{1} << (31 - IntegerF4::kGainShift))};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
