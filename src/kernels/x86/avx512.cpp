// AVX-512 (F, BW, DQ and VL): 32 registers of 16 floats.
#if defined(__x86_64__)

#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC

#include "kernels/vector/table.h"
#include "kernels/x86/word_dot.h"

namespace edgewise::kernels {
namespace N_AVX3 {

constexpr GemmKernel<float> kGemmF32[] = {kGemm<FloatDot, 6, 4>, kGemm<FloatDot, 7, 3>, kGemm<FloatDot, 7, 2>,
                                          kGemm<FloatDot, 8, 1>};
constexpr GemmKernel<int16_t> kGemmI16[] = {kGemm<WordDot, 6, 4>, kGemm<WordDot, 6, 3>, kGemm<WordDot, 6, 2>,
                                            kGemm<WordDot, 6, 1>};

}  // namespace N_AVX3

constinit const Kernels kAvx512Kernels =
    N_AVX3::make_kernels(Isa::kAvx512, N_AVX3::kGemmF32, N_AVX3::kGemmI16);

}  // namespace edgewise::kernels

#endif
