// The AVX-512 and VNNI GEMM kernels, compiled from their own sources over SIMDe, so that they meet their
// oracle on any CPU. qemu emulates neither extension.
#define EDGEWISE_SIMDE "simde/intrinsics.h"

#include "engine/kernels/x86/avx512_gemm.cpp"
#include "engine/kernels/x86/avx512_vnni_gemm.cpp"
#include "engine/kernels/x86/avx_vnni_gemm.cpp"
#include "support/gemm_oracle.h"

namespace edgewise::testing {
namespace {

void check_set(const kernels::MatrixKernels& set) {
  EXPECT_FALSE(set.i16.empty() || set.u8.empty());
  check_gemm_kernels(set.f32);
  check_gemm_kernels(set.i16);
  check_gemm_kernels(set.u8);
}

TEST(Simde, AvxVnni) { check_set(kernels::kAvxVnniMatrices); }
TEST(Simde, Avx512) { check_set(kernels::kAvx512Matrices); }
TEST(Simde, Avx512Vnni) { check_set(kernels::kAvx512VnniMatrices); }

}  // namespace
}  // namespace edgewise::testing
