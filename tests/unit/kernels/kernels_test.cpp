// Every kernel meets its scalar twin on seeded shapes, between guard pages.
#include "kernels/kernels.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "support/guarded.h"
#include "support/isas.h"

namespace edgewise::kernels {
namespace {

using edgewise::testing::Dice;
using edgewise::testing::Guarded;
using ::testing::NanSensitiveFloatEq;
using ::testing::Pointwise;

const std::vector<float> kSpecialValues = {0.0f,  -0.0f,  1e-30f,   1e-5f,     -1e-3f, 0.5f,    1.5f,
                                           2.5f,  -0.5f,  88.0f,    -88.0f,    100.0f, -200.0f, 65520.0f,
                                           1e30f, -1e30f, INFINITY, -INFINITY, NAN};

class KernelTest : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!cpu_supports(GetParam())) GTEST_SKIP() << "this CPU lacks " << name_of(GetParam());
  }

  // run(kernels, dice) must give the same on both sets, for each of many seeds.
  template <class Run>
  void expect_same(Run run) {
    for (uint32_t seed = 0; seed < 200; ++seed) {
      Dice ours(seed), theirs(seed);
      ASSERT_EQ(run(kernels_for(GetParam()), ours), run(kScalarKernels, theirs)) << "seed " << seed;
    }
  }
};

ops::Rounding random_rounding(Dice& dice) {
  const int64_t zero_point = dice.between(0, 255);
  return ops::Rounding::to_uint8(zero_point, dice.coin() ? ops::Clamp{} : ops::Clamp{0, dice.real(0, 300)});
}

// Scales of one half make ties common.
ops::QuantizedAdd random_add(Dice& dice) {
  return {dice.between(0, 255), dice.between(0, 255), dice.coin() ? 0.5f : dice.real(0, 2),
          dice.coin() ? 0.5f : dice.real(-2, 2), random_rounding(dice)};
}

// The scalar set is the oracle for the rest.
using VectorKernelTest = KernelTest;

TEST_P(VectorKernelTest, Depthwise) {
  expect_same([](const Kernels& k, Dice& dice) {
    DepthwiseRow row{.tap_rows = dice.between(0, 3),
                     .input_width = dice.between(1, 30),
                     .tap_columns = dice.between(1, 7),
                     .stride = dice.between(1, 3),
                     .dilation = dice.between(0, 3) ? 1 : 2,
                     .pad_before = dice.between(0, 4),
                     .output_width = dice.between(1, 20),
                     .channels = dice.between(1, 40),
                     .clamp = {-3000, 50000}};
    row.row_stride = row.input_width * row.channels;
    const auto input = dice.integers<float>(row.tap_rows * row.row_stride, -255, 255);
    const auto weights = dice.integers<float>(row.tap_rows * row.tap_columns * row.channels, -127, 127);
    const auto bias = dice.integers<float>(row.channels, -9, 9);
    const auto output = dice.integers<float>(row.output_width * row.channels, 0, 0);
    row.input = input.data(), row.weights = weights.data(), row.bias = bias.data(),
    row.output = output.data();
    k.depthwise(row);
    return output.copy();
  });
}

template <class Input, class Output, class Kernel>
std::vector<Output> run_pool(Dice& dice, Kernel kernel) {
  const int64_t channels = dice.between(1, 140), rows = dice.between(1, 3), columns = dice.between(1, 3),
                pixels = dice.between(1, 4);
  const int64_t row_stride = (2 * (pixels - 1) + columns) * channels;
  const auto input = dice.integers<Input>(rows * row_stride, std::is_signed_v<Input> ? -255 : 0, 255);
  const auto output = dice.integers<Output>(pixels * channels, 0, 0);
  kernel(PoolRun<Input, Output>{input.data(), rows, row_stride, columns, channels, pixels, 2 * channels,
                                channels, output.data()});
  return output.copy();
}

TEST_P(VectorKernelTest, Pooling) {
  expect_same([](const Kernels& k, Dice& dice) { return run_pool<float, float>(dice, k.max_pool_f32); });
  expect_same([](const Kernels& k, Dice& dice) { return run_pool<uint8_t, uint8_t>(dice, k.max_pool_u8); });
  expect_same([](const Kernels& k, Dice& dice) {
    return run_pool<float, float>(dice, [&](const auto& run) { k.average_pool_f32(run, 7); });
  });
  expect_same([](const Kernels& k, Dice& dice) {
    return run_pool<uint8_t, int32_t>(dice, [&](const auto& run) { k.sum_pool_u8(run, -300); });
  });
}

TEST_P(VectorKernelTest, UnaryFunctionsAreCloseAndKeepTheirLimits) {
  std::vector<float> x = Dice(2).reals(1001, -12, 12).copy();
  x.insert(x.end(), kSpecialValues.begin(), kSpecialValues.end());
  for (auto kind = static_cast<size_t>(ops::UnaryKind::kAbs); kind < names_of(ops::UnaryKind{}).size();
       ++kind) {
    const ops::Unary op{static_cast<ops::UnaryKind>(kind), 0.2f, 0.5f};
    const Guarded<float> input(x, true), actual(x, true), expected(x, true);
    kernels_for(GetParam()).unary(op, actual.data(), actual.data(), std::ssize(x));
    kScalarKernels.unary(op, input.data(), expected.data(), std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const float want = expected.data()[i], got = actual.data()[i];
      EXPECT_TRUE(got == want || (std::isnan(got) && std::isnan(want)) ||
                  std::abs(got - want) <= 2e-6 * std::abs(want) + 5e-7)
          << name_of(op.kind) << "(" << x[i] << ") is " << got << ", not " << want;
    }
  }
}

TEST_P(VectorKernelTest, BinaryFunctionsAgreeOnSpecialValues) {
  const Guarded<float> a(kSpecialValues, true);
  const int64_t count = std::ssize(kSpecialValues);
  for (size_t kind = 0; kind <= static_cast<size_t>(ops::BinaryKind::kPRelu); ++kind) {
    for (const float b : {2.0f, -0.3f, 0.0f, INFINITY, NAN}) {
      const ops::Binary op{static_cast<ops::BinaryKind>(kind), {-1e35f, 1e3f}};
      const Guarded<float> actual(kSpecialValues, true), expected(kSpecialValues, true);
      for (const bool swapped : {false, true}) {
        BinaryRun run = swapped ? BinaryRun{&b, 0, a.data(), 1, actual.data(), count}
                                : BinaryRun{a.data(), 1, &b, 0, actual.data(), count};
        kernels_for(GetParam()).binary(op, run);
        run.output = expected.data();
        kScalarKernels.binary(op, run);
        EXPECT_THAT(actual.copy(), Pointwise(NanSensitiveFloatEq(), expected.copy()))
            << name_of(op.kind) << " " << b;
      }
    }
  }
}

TEST_P(VectorKernelTest, Softmax) {
  Dice dice(3);
  for (int64_t count = 1; count < 70; ++count) {
    const auto x = dice.reals(count, -1020, -1000), actual = dice.reals(count, 0, 1),
               expected = dice.reals(count, 0, 1);
    if (count > 1) x.data()[0] = -INFINITY;
    kernels_for(GetParam()).softmax(x.data(), actual.data(), count);
    kScalarKernels.softmax(x.data(), expected.data(), count);
    EXPECT_THAT(actual.copy(), Pointwise(::testing::FloatNear(1e-6f), expected.copy()));
  }
}

TEST_P(VectorKernelTest, LinesAreNormalizedInPlaceWhateverTheirMean) {
  Dice dice(4);
  for (int round = 0; round < 200; ++round) {
    const int64_t lines = dice.between(1, 7), channels = dice.between(1, round % 10 == 0 ? 5000 : 70);
    const float mean = dice.coin() ? 0 : 1e5f;
    const auto x = dice.reals(lines * channels, mean - 1, mean + 1),
               expected = dice.reals(lines * channels, 0, 1);
    const auto gains = dice.reals(channels, -2, 2), bias = dice.reals(channels, -1, 1);
    LineNormalization n{x.data(),    expected.data(), lines,       channels,  gains.data(),
                        bias.data(), 1e-5f,           dice.coin(), {-1.5f, 2}};
    kScalarKernels.normalize_lines(n);
    n.output = x.data();
    kernels_for(GetParam()).normalize_lines(n);
    ASSERT_THAT(x.copy(), Pointwise(::testing::FloatNear(5e-6f), expected.copy())) << "round " << round;
  }
}

TEST_P(VectorKernelTest, ColumnMomentsKeepASmallVarianceBesideALargeMean) {
  Dice dice(5);
  for (int round = 0; round < 100; ++round) {
    const int64_t count = dice.between(1, 40), rows = dice.between(1, 200),
                  stride = count + dice.between(0, 3);
    const auto x = dice.reals((rows - 1) * stride + count, 9999, 10001);
    const auto means_and_variances = [&](const Kernels& k) {
      std::vector<double> moments(2 * count);
      k.add_column_moments(x.data(), {count, rows, stride}, moments.data(), moments.data() + count);
      for (double& moment : moments) moment /= static_cast<double>(rows);
      for (int64_t c = 0; c < count; ++c) moments[count + c] -= moments[c] * moments[c];
      return moments;
    };
    ASSERT_THAT(means_and_variances(kernels_for(GetParam())),
                Pointwise(::testing::DoubleNear(5e-6), means_and_variances(kScalarKernels)));
  }
}

TEST_P(VectorKernelTest, ColumnScaling) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = dice.between(1, 40), rows = dice.between(1, 5), stride = count + dice.between(0, 3);
    const auto whole_numbers = [&](int64_t length) { return dice.integers<float>(length, -9, 9); };
    const auto x = whole_numbers((rows - 1) * stride + count), y = whole_numbers((rows - 1) * stride + count);
    const auto means = whole_numbers(count), gains = whole_numbers(count), bias = whole_numbers(count);
    k.scale_columns(
        {x.data(), y.data(), {count, rows, stride}, means.data(), gains.data(), bias.data(), {-50, 70}});
    return y.copy();
  });
}

TEST_P(VectorKernelTest, Conversions) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = dice.between(1, 100);
    const auto x = dice.integers<float>(count, -600, 600), reals = dice.reals(count, 0, 1),
               halves_back = dice.reals(count, 0, 1);
    x.data()[0] = kSpecialValues[dice.between(0, std::ssize(kSpecialValues) - 1)];
    const auto levels = dice.integers<uint8_t>(count, 0, 0);
    const auto words = dice.integers<int16_t>(count, 0, 0);
    const Guarded<Half> halves(std::vector<Half>(count), dice.coin());
    k.quantize(x.data(), levels.data(), count, dice.coin() ? 2 : dice.real(0.1f, 5), random_rounding(dice));
    k.dequantize(levels.data(), reals.data(), count, dice.real(0, 300), 77);
    k.widen(levels.data(), words.data(), count, 200);
    k.to_half(reals.data(), halves.data(), count);
    k.from_half(halves.data(), halves_back.data(), count);
    return std::tuple(levels.copy(), reals.copy(), words.copy(), halves_back.copy());
  });
}

TEST_P(VectorKernelTest, IntegerAddition) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = dice.between(1, 100);
    const auto a = dice.integers<uint8_t>(count, 0, 255), b = dice.integers<uint8_t>(count, 0, 255),
               y = dice.integers<uint8_t>(count, 0, 0);
    k.add_u8(random_add(dice), a.data(), b.data(), y.data(), count);
    return y.copy();
  });
}

template <class Sum>
auto run_requantize(Dice& dice, void (*kernel)(const Requantization<Sum>&)) {
  const int64_t rows = dice.between(1, 5), columns = dice.between(1, 70),
                stride = columns + dice.between(0, 2);
  const int64_t count = (rows - 1) * stride + columns, largest = dice.coin() ? 500 : 1 << 30;
  const auto sums = dice.integers<Sum>(rows * columns, -largest, largest);
  const float scale = 250.0f / static_cast<float>(largest);
  const auto scales = dice.reals(columns, dice.coin() ? scale : 0, scale),
             offsets = dice.integers<float>(columns, -20, 20);
  const auto residual = dice.integers<uint8_t>(count, 0, 255), levels = dice.integers<uint8_t>(count, 0, 255);
  const auto reals = dice.reals(count, 0, 1);
  const int64_t form = dice.between(0, 2);
  kernel({sums.data(), columns, rows, columns, scales.data(), offsets.data(), random_rounding(dice),
          form > 0 ? levels.data() : nullptr, form == 0 ? reals.data() : nullptr, stride,
          form == 2 ? residual.data() : nullptr, random_add(dice)});
  return std::pair(levels.copy(), reals.copy());
}

TEST_P(VectorKernelTest, Requantization) {
  expect_same([](const Kernels& k, Dice& dice) { return run_requantize(dice, k.requantize_i32); });
  expect_same([](const Kernels& k, Dice& dice) { return run_requantize(dice, k.requantize_f32); });
}

TEST(ScalarKernels, RoundTiesToEvenBeforeTheZeroPointAndSaturate) {
  const float x[] = {0.5f, 1.5f, 2.5f, -0.5f, -1.5f, 1e9f, -1e9f, NAN};
  uint8_t levels[8];
  kScalarKernels.quantize(x, levels, 8, 1, ops::Rounding::to_uint8(7));
  EXPECT_THAT(levels, ::testing::ElementsAre(7, 9, 9, 7, 5, 255, 0, 0));
}

INSTANTIATE_TEST_SUITE_P(Vector, VectorKernelTest, ::testing::ValuesIn(testing::vector_isas()),
                         testing::isa_name);

}  // namespace
}  // namespace edgewise::kernels
