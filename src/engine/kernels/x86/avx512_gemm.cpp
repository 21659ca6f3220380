// Only two ports take 512 bits, so an integer addition costs as much as a multiplication.
#include "engine/kernels/sets.h"
#include "engine/kernels/x86/tile.h"

namespace edgewise::kernels {
namespace x86 {
namespace {

constexpr GemmKernel<float> kAvx512F32[] = {gemm_kernel<Fmadd<Zmm>, 6, 4>(), gemm_kernel<Fmadd<Zmm>, 7, 3>(),
                                            gemm_kernel<Fmadd<Zmm>, 7, 2>(), gemm_kernel<Fmadd<Zmm>, 8, 1>()};
constexpr GemmKernel<int16_t> kAvx512I16[] = {
    gemm_kernel<Maddwd<Zmm>, 6, 4>(), gemm_kernel<Maddwd<Zmm>, 6, 2>(), gemm_kernel<Maddwd<Zmm>, 6, 1>()};
constexpr GemmKernel<uint8_t> kAvx512U8[] = {gemm_kernel<Maddubsw<Zmm>, 6, 4>(1.33f),
                                             gemm_kernel<Maddubsw<Zmm>, 6, 2>(1.33f),
                                             gemm_kernel<Maddubsw<Zmm>, 6, 1>(1.33f)};

}  // namespace
}  // namespace x86

constinit const MatrixKernels kAvx512Matrices{
    .f32 = x86::kAvx512F32, .i16 = x86::kAvx512I16, .u8 = x86::kAvx512U8};

}  // namespace edgewise::kernels
