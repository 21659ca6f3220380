// Where instruction sets round differently: subnormal numbers, quotients next to a tie, and NaN.
#include <cmath>

#include "engine/kernels/kernels.h"
#include "support/guarded.h"
#include "support/isas.h"

namespace edgewise::testing {
namespace {

class RoundingTest : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!cpu_supports(GetParam())) GTEST_SKIP() << "this CPU lacks it";
  }

  // run(kernels, scale) must give the same on both sets.
  template <class Run>
  void expect_same_at_any_scale(Run run) {
    for (const float scale : {1e-44f, 3e-39f, 1.3e-38f, 7e-31f, 0.0137f, 0.3f, 7.0f, 1e36f}) {
      EXPECT_EQ(run(kernels::kernels_for(GetParam()), scale), run(kernels::kScalarKernels, scale)) << scale;
    }
  }
};

TEST_P(RoundingTest, QuantizeDividesExactly) {
  expect_same_at_any_scale([](const kernels::Kernels& k, float scale) {
    std::vector<float> x{NAN, -NAN, std::numeric_limits<float>::signaling_NaN()};
    for (int quantized = -130; quantized < 130; ++quantized) {
      const float tie = (static_cast<float>(quantized) + 0.5f) * scale;
      x.insert(x.end(), {std::nextafter(tie, -INFINITY), tie, std::nextafter(tie, INFINITY)});
    }
    std::vector<uint8_t> quantized(x.size());
    k.quantize(x.data(), quantized.data(), std::ssize(x), scale, ops::Rounding::to_uint8(128));
    return quantized;
  });
}

TEST_P(RoundingTest, RealResultsKeepSubnormalNumbers) {
  expect_same_at_any_scale([](const kernels::Kernels& k, float scale) {
    constexpr int64_t kCount = 37;
    Dice dice(4);
    std::vector<float> reals(2 * kCount);
    k.dequantize(dice.integers<uint8_t>(kCount, 0, 255).data(), reals.data(), kCount, scale, 100);
    const auto sums = dice.integers<int32_t>(kCount, -3, 3);
    const auto scales = dice.reals(kCount, scale, 2 * scale), offsets = dice.reals(kCount, -scale, scale);
    k.requantize_i32({.sums = sums.data(),
                      .sums_stride = kCount,
                      .rows = 1,
                      .columns = kCount,
                      .scales = scales.data(),
                      .offsets = offsets.data(),
                      .real_output = reals.data() + kCount});
    return reals;
  });
}

INSTANTIATE_TEST_SUITE_P(Vector, RoundingTest, ::testing::ValuesIn(vector_isas()), isa_name);

}  // namespace
}  // namespace edgewise::testing
