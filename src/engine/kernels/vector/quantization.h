// Arithmetic on uint8 values. Multiplications and additions are never fused, to stay bit-exact.
#pragma once

#include "engine/kernels/vector/math.h"
#include "engine/kernels/vector/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// Loads uint8 values as floats, minus their zero point.
class ZeroPointSubtractor {
 public:
  explicit ZeroPointSubtractor(int64_t zero_point)
      : zero_point_(hn::Set(kInts, static_cast<int32_t>(zero_point))) {}

  template <class Access>
  HWY_INLINE Floats operator()(const uint8_t* quantized, Access access) const {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, access.load(kU8, quantized)) - zero_point_);
  }

 private:
  Ints zero_point_;
};

inline void quantize(const float* x, uint8_t* q, int64_t count, float scale, const ops::Rounding& rounding) {
  write_quantized(rounding, q, count, [=](int64_t i, auto access) EW_INLINE_LAMBDA {
    return access.load(kFloats, x + i) / splat(scale);
  });
}

inline void dequantize(const uint8_t* q, float* x, int64_t count, float scale, int32_t zero_point) {
  const ZeroPointSubtractor minus_zero(zero_point);
  for_each_vector(count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    access.store(minus_zero(q + i, access) * splat(scale), kFloats, x + i);
  });
}

inline void add_u8(const ops::QuantizedAdd& op, const uint8_t* a, const uint8_t* b, uint8_t* y,
                   int64_t count) {
  const ZeroPointSubtractor first(op.a_zero), second(op.b_zero);
  const Floats a_scale = splat(op.a_scale), b_scale = splat(op.b_scale);
  write_quantized(op.rounding, y, count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    return first(a + i, access) * a_scale + second(b + i, access) * b_scale;
  });
}

// The product of two differences from a zero point is exact in a float.
inline void multiply_u8(const ops::QuantizedMul& op, const uint8_t* a, const uint8_t* b, uint8_t* y,
                        int64_t count) {
  const ZeroPointSubtractor first(op.a_zero), second(op.b_zero);
  const Floats scale = splat(op.scale);
  write_quantized(op.rounding, y, count, [&](int64_t i, auto access) EW_INLINE_LAMBDA {
    return first(a + i, access) * second(b + i, access) * scale;
  });
}

template <class Sum>
struct Requantizer {
  Requantization<Sum> r;  // a copy that stores of bytes cannot alias

  template <class Access>
  HWY_INLINE Floats real(int64_t row, int64_t c, Access access) const {
    Floats sum;
    if constexpr (std::is_same_v<Sum, float>) {
      sum = access.load(kFloats, r.sums + row * r.sums_stride + c);
    } else {
      sum = hn::ConvertTo(kFloats, access.load(kInts, r.sums + row * r.sums_stride + c));
    }
    return sum * access.load(kFloats, r.scales + c) + access.load(kFloats, r.offsets + c);
  }

  // A partial last vector overlaps the one before it instead.
  template <class Real>
  HWY_INLINE void write(const ops::Rounding& rounding, Real real) const {
    const QuantizedWriter writer(rounding, r.output, r.output_stride, r.rows, real);
    int64_t first = 0, end = r.columns < kLanes ? r.columns : r.columns - r.columns % kLanes;
    for (;; first = r.columns - kLanes, end = r.columns) {
      writer.write(first, end);
      if (end == r.columns) return;
    }
  }

  static HWY_NOINLINE void to_u8(const Requantization<Sum>& block) {
    const Requantizer self{block};
    self.write(block.rounding, [&](int64_t row, int64_t c, auto access)
                                   EW_INLINE_LAMBDA { return self.real(row, c, access); });
  }

  // The convolution's result is rounded without leaving float registers, and then added to the residual.
  static HWY_NOINLINE void to_u8_with_residual(const Requantization<Sum>& block) {
    const Requantizer self{block};
    const Bounds bounds(block.rounding.clamp);
    const ZeroPointSubtractor residual(block.add.b_zero);
    const Floats unshift =
        splat(static_cast<float>(block.rounding.zero_point - block.add.a_zero) - kRoundingShift);
    const Floats a_scale = splat(block.add.a_scale), b_scale = splat(block.add.b_scale);
    self.write(block.add.rounding, [&](int64_t row, int64_t c, auto access) EW_INLINE_LAMBDA {
      const Floats minus_zero =
          bounds.lowering_nan(self.real(row, c, access)) + splat(kRoundingShift) + unshift;
      return minus_zero * a_scale +
             residual(self.r.residual + row * self.r.residual_stride + c, access) * b_scale;
    });
  }

  static HWY_NOINLINE void to_reals(const Requantization<Sum>& block) {
    const Requantizer self{block};
    const Requantization<Sum>& r = self.r;
    const Bounds bounds(r.rounding.clamp);
    for (int64_t row = 0; row < r.rows; ++row) {
      for_each_vector(r.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
        Floats real = self.real(row, c, access);
        if (r.real_residual) real += access.load(kFloats, r.real_residual + row * r.residual_stride + c);
        access.store(bounds.keeping_nan(real), kFloats, r.real_output + row * r.output_stride + c);
      });
    }
  }

  static void run(const Requantization<Sum>& block) {
    if (block.real_output) return to_reals(block);
    block.residual ? to_u8_with_residual(block) : to_u8(block);
  }
};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
