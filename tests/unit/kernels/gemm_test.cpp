// Every matrix kernel that this CPU can run meets its oracle.
#include "kernels/kernels.h"
#include "support/gemm_oracle.h"
#include "support/isas.h"

namespace edgewise::testing {
namespace {

class GemmTest : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!cpu_supports(GetParam())) GTEST_SKIP() << "this CPU lacks it";
  }
};

TEST_P(GemmTest, ProductsAreExact) {
  const kernels::Kernels& set = kernels::kernels_for(GetParam());
  EXPECT_EQ(set.isa, GetParam());
  EXPECT_FALSE(set.gemm_f32.empty() || set.gemm_i16.empty());
  check_gemm_kernels(set.gemm_f32);
  check_gemm_kernels(set.gemm_f16);
  check_gemm_kernels(set.gemm_f16_or_emulated);
  check_gemm_kernels(set.gemm_i16);
  check_gemm_kernels(set.gemm_u8);
}

// Under an emulator, a wrong choice would otherwise only skip tests.
TEST(Dispatch, PicksTheExpectedSet) {
  const char* expected = std::getenv("EDGEWISE_EXPECTED_ISA");
  if (!expected) GTEST_SKIP() << "EDGEWISE_EXPECTED_ISA is not set";
  EXPECT_EQ(name_of(best_isa()), expected);
}

INSTANTIATE_TEST_SUITE_P(All, GemmTest, ::testing::ValuesIn(all_isas()), isa_name);

}  // namespace
}  // namespace edgewise::testing
