// AVX2 with FMA: 16 registers of 8 floats.
#if defined(__x86_64__)

#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC

#include "kernels/vector/table.h"
#include "kernels/x86/word_dot.h"

namespace edgewise::kernels {
namespace N_AVX2 {

constexpr GemmKernel<float> kGemmF32[] = {kGemm<FloatDot, 6, 2>, kGemm<FloatDot, 8, 1>};
constexpr GemmKernel<int16_t> kGemmI16[] = {kGemm<WordDot, 6, 2>, kGemm<WordDot, 6, 1>};

}  // namespace N_AVX2

constinit const Kernels kAvx2Kernels = N_AVX2::make_kernels(Isa::kAvx2, N_AVX2::kGemmF32, N_AVX2::kGemmI16);

}  // namespace edgewise::kernels

#endif
