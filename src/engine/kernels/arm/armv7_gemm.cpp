// ARMv7 NEON: 16 registers of 128 bits, each of which is also two of 64. A row takes a 64-bit register.
#include "engine/kernels/arm/tile.h"
#include "engine/kernels/sets.h"

namespace edgewise::kernels {
namespace arm {
namespace {

// vld1 takes no offset, but it can post-increment its pointer, where GCC would compute each address
// separately. No tile writes the memory that it reads this way, so the compiler need not know of the read.
template <class Vector, class T>
EW_INLINE Vector load_and_advance(const T*& from) {
  Vector vector;
  if constexpr (sizeof vector == 8) {
    asm volatile("vld1.8 {%P0}, [%1]!" : "=w"(vector), "+r"(from));
  } else {
    asm volatile("vld1.8 {%e0, %f0}, [%1]!" : "=w"(vector), "+r"(from));
  }
  return vector;
}

// A 32-bit lane must come from d0 to d15, which the constraint "t" asks for. There is no fused form by lane.
struct Vmla : LaneDot<Vmla, float> {
  using Row = float32x2_t;
  using Weights = float32x4_t;
  static constexpr int kLanes = 2;

  static EW_INLINE Row load_row(const float*& x) { return load_and_advance<Row>(x); }
  static EW_INLINE Row load_lane(const float*& x) { return vld1_dup_f32(x++); }
  static EW_INLINE Weights load_weights(const float*& w) { return load_and_advance<Weights>(w); }
  template <int kLane>
  static EW_INLINE void accumulate(Sum& sum, Weights w, Row x) {
    asm volatile("vmla.f32 %q0, %q1, %P2[%c3]" : "+w"(sum) : "w"(w), "t"(x), "i"(kLane));
  }
};

// A 16-bit lane must come from d0 to d7, which the constraint "x" asks for.
struct Vmlal : WideningDot<Vmlal> {
  using Row = int16x4_t;
  static constexpr int kLanes = 4;

  static EW_INLINE Row load_row(const int16_t*& x) { return load_and_advance<Row>(x); }
  static EW_INLINE Row load_lane(const int16_t*& x) { return vld1_dup_s16(x++); }
  static EW_INLINE Weights load_weights(const int16_t*& w) { return load_and_advance<Weights>(w); }
  template <int kLane>
  static EW_INLINE void accumulate(Sum& sum, Weights w, Row x) {
    asm volatile("vmlal.s16 %q0, %e1, %P2[%c3]" : "+w"(sum.low) : "w"(w), "x"(x), "i"(kLane));
    asm volatile("vmlal.s16 %q0, %f1, %P2[%c3]" : "+w"(sum.high) : "w"(w), "x"(x), "i"(kLane));
  }
};

constexpr GemmKernel<float> kF32[] = {gemm_kernel<Vmla, 4, 2>(), gemm_kernel<Vmla, 6, 1>()};
constexpr GemmKernel<int16_t> kI16[] = {gemm_kernel<Vmlal, 4, 1>()};

}  // namespace
}  // namespace arm

constinit const MatrixKernels kNeonMatrices{.f32 = arm::kF32, .i16 = arm::kI16};

}  // namespace edgewise::kernels
