// VNNI on 512 bits, as on Cascade Lake and Zen 4. It issues at the rate of a float multiply-add.
#include "engine/kernels/sets.h"
#include "engine/kernels/x86/tile.h"

namespace edgewise::kernels {
namespace x86 {
namespace {

constexpr GemmKernel<int16_t> kAvx512VnniI16[] = {
    gemm_kernel<Dpwssd<Zmm>, 6, 4>(2), gemm_kernel<Dpwssd<Zmm>, 7, 2>(2), gemm_kernel<Dpwssd<Zmm>, 8, 1>(2)};
constexpr GemmKernel<uint8_t> kAvx512VnniU8[] = {
    gemm_kernel<Dpbusd<Zmm>, 6, 4>(4), gemm_kernel<Dpbusd<Zmm>, 7, 2>(4), gemm_kernel<Dpbusd<Zmm>, 8, 1>(4)};

}  // namespace
}  // namespace x86

constinit const MatrixKernels kAvx512VnniMatrices{.i16 = x86::kAvx512VnniI16, .u8 = x86::kAvx512VnniU8};

}  // namespace edgewise::kernels
