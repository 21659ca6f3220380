// VNNI on 256 bits, as on Alder Lake. It issues at the rate of a float multiply-add.
#include "engine/kernels/sets.h"
#include "engine/kernels/x86/tile.h"

namespace edgewise::kernels {
namespace x86 {
namespace {

constexpr GemmKernel<int16_t> kAvxVnniI16[] = {gemm_kernel<Dpwssd<Ymm>, 6, 2>(2),
                                               gemm_kernel<Dpwssd<Ymm>, 8, 1>(2)};
constexpr GemmKernel<uint8_t> kAvxVnniU8[] = {gemm_kernel<Dpbusd<Ymm>, 6, 2>(4),
                                              gemm_kernel<Dpbusd<Ymm>, 8, 1>(4)};

}  // namespace
}  // namespace x86

constinit const MatrixKernels kAvxVnniMatrices{.i16 = x86::kAvxVnniI16, .u8 = x86::kAvxVnniU8};

}  // namespace edgewise::kernels
