// Conversions between levels and real numbers. Multiplications and additions stay apart, as the integer
// arithmetic demands.
#pragma once

#include "kernels/vector/math.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// ops::Rounding, in registers. Adding 1.5 * 2^23 to a small float rounds it to a whole number, ties to even,
// and leaves that number in the low bits: one addition in place of a conversion.
class Rounder {
 public:
  explicit Rounder(const ops::Rounding& rounding)
      : bounds_(rounding.clamp), zero_point_(hn::Set(kInts, static_cast<int32_t>(rounding.zero_point))) {}

  // The level is in the low byte of each lane.
  HWY_INLINE Ints operator()(Floats x) const {
    return hn::BitCast(kInts, bounds_.lowering_nan(x) + splat(0x1.8p23f)) + zero_point_;
  }

 private:
  Bounds bounds_;
  Ints zero_point_;
};

template <class Access>
HWY_INLINE Ints load_levels(Access access, const uint8_t* from) {
  return hn::PromoteTo(kInts, access.load(kLevels, from));
}

template <class Access>
HWY_INLINE void store_levels(Ints levels, Access access, uint8_t* to) {
  access.store(hn::TruncateTo(kLevels, hn::BitCast(hn::RebindToUnsigned<IntTag>(), levels)), kLevels, to);
}

// ops::QuantizedAdd, in registers.
class Adder {
 public:
  // `a_bias` is what the caller's first operands carry above their low byte.
  explicit Adder(const ops::QuantizedAdd& op, int32_t a_bias = 0)
      : a_zero_(hn::Set(kInts, a_bias + static_cast<int32_t>(op.a_zero))),
        b_zero_(hn::Set(kInts, static_cast<int32_t>(op.b_zero))),
        a_scale_(splat(op.a_scale)),
        b_scale_(splat(op.b_scale)),
        round_(op.rounding) {}

  HWY_INLINE Ints operator()(Ints a, Ints b) const {
    return round_(hn::ConvertTo(kFloats, a - a_zero_) * a_scale_ +
                  hn::ConvertTo(kFloats, b - b_zero_) * b_scale_);
  }

 private:
  Ints a_zero_, b_zero_;
  Floats a_scale_, b_scale_;
  Rounder round_;
};

inline void quantize(const float* x, uint8_t* q, int64_t count, float scale, const ops::Rounding& rounding) {
  const Rounder round(rounding);
  for_each_vector(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    store_levels(round(access.load(kFloats, x + i) / splat(scale)), access, q + i);
  });
}

inline void dequantize(const uint8_t* q, float* x, int64_t count, float scale, int32_t zero_point) {
  for_each_vector(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    const Ints centred = load_levels(access, q + i) - hn::Set(kInts, zero_point);
    access.store(hn::ConvertTo(kFloats, centred) * splat(scale), kFloats, x + i);
  });
}

inline void widen(const uint8_t* q, int16_t* centred, int64_t count, int32_t zero_point) {
  constexpr hn::ScalableTag<int16_t> kWords;
  constexpr hn::Rebind<uint8_t, decltype(kWords)> kBytes;
  for_each_vector<2 * kLanes>(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    const auto words = hn::PromoteTo(kWords, access.load(kBytes, q + i));
    access.store(words - hn::Set(kWords, static_cast<int16_t>(zero_point)), kWords, centred + i);
  });
}

inline void add_u8(const ops::QuantizedAdd& op, const uint8_t* a, const uint8_t* b, uint8_t* y,
                   int64_t count) {
  const Adder add(op);
  for_each_vector(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    store_levels(add(load_levels(access, a + i), load_levels(access, b + i)), access, y + i);
  });
}

// Calls finish(real, at, access) for each vector, with `at` its place in the output.
template <class Sum, class Finish>
HWY_INLINE void for_each_real(const Requantization<Sum>& r, Finish finish) {
  for (int64_t row = 0; row < r.rows; ++row) {
    for_each_vector(r.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      Floats sum;
      if constexpr (std::is_same_v<Sum, float>) {
        sum = access.load(kFloats, r.sums + row * r.sums_stride + c);
      } else {
        sum = hn::ConvertTo(kFloats, access.load(kInts, r.sums + row * r.sums_stride + c));
      }
      finish(sum * access.load(kFloats, r.scales + c) + access.load(kFloats, r.offsets + c),
             row * r.output_stride + c, access);
    });
  }
}

template <class Sum>
void requantize(const Requantization<Sum>& block) {
  const Requantization<Sum> r = block;  // a copy that stores of bytes cannot alias
  const Rounder round(r.rounding);
  if (r.real_output) {
    const Bounds bounds(r.rounding.clamp);
    for_each_real(r, [&](Floats real, int64_t at, auto access) EW_INLINE_LAMBDA {
      access.store(bounds.keeping_nan(real), kFloats, r.real_output + at);
    });
  } else if (r.residual) {
    const Adder add(r.add, std::bit_cast<int32_t>(0x1.8p23f));
    for_each_real(r, [&](Floats real, int64_t at, auto access) EW_INLINE_LAMBDA {
      store_levels(add(round(real), load_levels(access, r.residual + at)), access, r.output + at);
    });
  } else {
    for_each_real(r, [&](Floats real, int64_t at, auto access)
                         EW_INLINE_LAMBDA { store_levels(round(real), access, r.output + at); });
  }
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
