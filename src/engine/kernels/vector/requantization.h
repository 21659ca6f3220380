// From a quantized convolution's sums to its output.
#pragma once

#include "engine/kernels/vector/epilogue.h"
#include "engine/kernels/vector/quantization.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

template <class Sum>
struct Requantizer {
  Requantization<Sum> r;  // a copy that stores of bytes cannot alias

  template <class Access>
  HWY_INLINE Floats sum(int64_t row, int64_t c, Access access) const {
    if constexpr (std::is_same_v<Sum, float>) {
      return access.load(kFloats, r.sums + row * r.sums_stride + c);
    } else {
      return hn::ConvertTo(kFloats, access.load(kInts, r.sums + row * r.sums_stride + c));
    }
  }

  template <class Access>
  HWY_INLINE Floats scaled(Floats sums, int64_t c, Access access) const {
    return sums * access.load(kFloats, r.scales + c) + access.load(kFloats, r.offsets + c);
  }

  template <class Access>
  HWY_INLINE Floats real(int64_t row, int64_t c, Access access) const {
    return scaled(sum(row, c, access), c, access);
  }

  // Gives the function of (row, column, access) that ops::Epilogue describes.
  template <bool kMayHaveResidual, class Activation>
  HWY_INLINE auto epilogue(Activation activation) const {
    const ops::Epilogue& op = *r.epilogue;
    const bool adds_first = kMayHaveResidual && r.residual && !op.residual_last,
               adds_last = kMayHaveResidual && r.residual && op.residual_last;
    return [=, this, residual = ZeroPointSubtractor(op.residual_zero), alpha = splat(op.activation.alpha),
            beta = splat(op.activation.beta)](int64_t row, int64_t c, auto access) EW_INLINE_LAMBDA {
      const auto plus_residual = [&](Floats x) EW_INLINE_LAMBDA {
        return fused(residual(r.residual + row * r.residual_stride + c, access),
                     access.load(kFloats, r.residual_scales + c), x);
      };
      Floats x =
          fused(sum(row, c, access), access.load(kFloats, r.scales + c), access.load(kFloats, r.offsets + c));
      x = activation(adds_first ? plus_residual(x) : x, alpha, beta);
      return (adds_last ? plus_residual(x) : x) * access.load(kFloats, r.multipliers + c);
    };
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

  // Goes down four vectors of columns at a time, whose factors stay in registers. In-order Arm cores would
  // otherwise spend a quarter of their time on loading those.
  HWY_INLINE void write_strips() const {
    for (int64_t next = 0; next < r.columns; next += 4 * kLanes) {
      const int64_t first = std::min(next, r.columns - 4 * kLanes);
      Floats scales[4], offsets[4];
      EW_UNROLL for (int v = 0; v < 4; ++v) {
        scales[v] = hn::LoadU(kFloats, r.scales + first + v * kLanes);
        offsets[v] = hn::LoadU(kFloats, r.offsets + first + v * kLanes);
      }
      const auto real = [&](int64_t row, int64_t c, auto access) EW_INLINE_LAMBDA {
        return sum(row, first + c, access) * scales[c / kLanes] + offsets[c / kLanes];
      };
      QuantizedWriter(r.rounding, r.output + first, r.output_stride, r.rows, real).write(0, 4 * kLanes);
    }
  }

  static HWY_NOINLINE void to_u8(const Requantization<Sum>& block) {
    const Requantizer self{block};
    if (HWY_ARCH_ARM_A64 && block.columns >= 4 * kLanes) return self.write_strips();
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

  template <class Real>
  HWY_INLINE void write_reals(Real real) const {
    const Bounds bounds(r.rounding.clamp);
    for (int64_t row = 0; row < r.rows; ++row) {
      for_each_vector(r.columns, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
        access.store(bounds.keeping_nan(real(row, c, access)), kFloats,
                     r.real_output + row * r.output_stride + c);
      });
    }
  }

  static HWY_NOINLINE void to_reals(const Requantization<Sum>& block) {
    const Requantizer self{block};
    self.write_reals([&](int64_t row, int64_t c, auto access) EW_INLINE_LAMBDA {
      const Floats real = self.real(row, c, access);
      const float* residual = self.r.real_residual;
      return residual ? real + access.load(kFloats, residual + row * self.r.residual_stride + c) : real;
    });
  }

  template <ops::UnaryKind kKind, bool kMayHaveResidual>
  static HWY_NOINLINE void through(const Requantization<Sum>& block) {
    const Requantizer self{block};
    const auto real = self.epilogue<kMayHaveResidual>(
        [](Floats x, Floats alpha, Floats beta) EW_INLINE_LAMBDA { return activate<kKind>(x, alpha, beta); });
    block.real_output ? self.write_reals(real) : self.write(block.rounding, real);
  }

  static HWY_NOINLINE void through_any(const Requantization<Sum>& block) {
    const Requantizer self{block};
    const auto real =
        self.epilogue<true>([kind = block.epilogue->activation.kind](Floats x, Floats alpha, Floats beta)
                                EW_INLINE_LAMBDA { return activate_any(kind, x, alpha, beta); });
    block.real_output ? self.write_reals(real) : self.write(block.rounding, real);
  }

  // The epilogues that networks spend their time in have code of their own.
  static void through_epilogue(const Requantization<Sum>& block) {
    using enum ops::UnaryKind;
    const ops::UnaryKind kind = block.epilogue->activation.kind;

    if (kind == kClamp) return through<kClamp, true>(block);
    if (kind == kSilu) return block.residual ? through<kSilu, true>(block) : through<kSilu, false>(block);
    if (kind == kHardSwish && !block.residual) return through<kHardSwish, false>(block);
    if (kind == kGelu && !block.residual) return through<kGelu, false>(block);
    if (kind == kLeakyRelu) return through<kLeakyRelu, true>(block);
    through_any(block);
  }

  static void run(const Requantization<Sum>& block) {
    if (block.epilogue) return through_epilogue(block);
    if (block.real_output) return to_reals(block);
    block.residual ? to_u8_with_residual(block) : to_u8(block);
  }
};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
