// Every kernel matches the scalar reference on seeded shapes, between guard pages.
#include "engine/kernels/kernels.h"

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

// Rows that lie apart, each between guard pages of its own.
template <class T>
struct GuardedRows {
  std::vector<Guarded<T>> rows;
  std::vector<const T*> pointers;

  GuardedRows(Dice& dice, int64_t count, int64_t length) {
    for (int64_t row = 0; row < count; ++row)
      pointers.push_back(
          rows.emplace_back(dice.integers<T>(length, std::is_signed_v<T> ? -255 : 0, 255)).data());
  }
};

TEST_P(VectorKernelTest, Depthwise) {
  expect_same([](const Kernels& k, Dice& dice) {
    DepthwiseRow<float> row{
        .tap_rows = dice.between(0, 3),
        .input_width = dice.between(1, 50),
        .tap_columns = dice.between(0, 3) ? 2 * dice.between(1, 3) + 1 : dice.between(1, 6),
        .stride = dice.between(0, 7) ? dice.between(1, 2) : 3,
        .dilation = dice.between(0, 2) ? 1 : dice.between(2, 4),
        .pad_before = dice.between(0, 4),
        .output_width = dice.between(1, 24),
        .channels = dice.between(1, dice.between(0, 3) ? 40 : 210),
        .clamp = dice.coin() ? ops::Clamp{} : ops::Clamp{-3000, 50000}};
    for (int64_t* pitch : {&row.input_pitch, &row.weight_pitch, &row.output_pitch})
      *pitch = row.channels + dice.between(0, 2);
    const GuardedRows<float> input(dice, row.tap_rows,
                                   (row.input_width - 1) * row.input_pitch + row.channels);
    const int64_t taps = std::max<int64_t>(row.tap_rows * row.tap_columns, 1);
    const auto weights = dice.integers<float>((taps - 1) * row.weight_pitch + row.channels, -127, 127);
    const auto bias = dice.integers<float>(row.channels, -9, 9);
    const auto output = dice.integers<float>((row.output_width - 1) * row.output_pitch + row.channels, 0, 9);
    row.rows = input.pointers.data(), row.weights = weights.data(), row.bias = bias.data(),
    row.output = output.data();
    k.depthwise(row);
    return output.copy();
  });
}

TEST_P(VectorKernelTest, DepthwiseDots) {
  const bool only_zips = GetParam() == Isa::kAvx2;  // which is all that AVX-VNNI's zip needs
  const DepthwiseDots* dots = kernels_for(only_zips ? Isa::kAvxVnni : GetParam()).depthwise_dots;
  if (!dots) GTEST_SKIP() << "this set has no dot product of bytes";
  for (uint32_t seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const int64_t channels = dice.between(1, dice.coin() ? 20 : 150), pitch = channels + dice.between(0, 2),
                  taps = dice.between(1, 7), stride = dice.between(1, 2), pixels = dice.between(1, 16),
                  width = (pixels - 1) * stride + taps;
    const GuardedRows<uint8_t> quantized(dice, 4, (width - 1) * pitch + channels);
    const auto weights = dice.integers<int8_t>(4 * taps * channels, -128, 127);
    const auto lanes = [&](int64_t count) { return dice.integers<int32_t>(count * channels, -9, 9); };
    const auto quads = lanes(width), bias = lanes(1), sums = lanes(pixels);
    const std::vector<const uint8_t*>& rows = quantized.pointers;
    dots->zip({rows[0], pitch, quads.data(), channels, width, channels}, {rows[1], rows[2], rows[3]});
    const int32_t* zipped = quads.data();
    for (int64_t i = 0; i < 4 * width * channels; ++i) {
      ASSERT_EQ(reinterpret_cast<const uint8_t*>(zipped)[i] ^ dots->input_offset,
                rows[i % 4][i / 4 / channels * pitch + i / 4 % channels])
          << "seed " << seed;
    }
    if (only_zips) continue;
    dots->row({&zipped, 1, width, channels, reinterpret_cast<const int32_t*>(weights.data()), channels, taps,
               stride, 1, 0, bias.data(), sums.data(), pixels, channels, channels});
    for (int64_t i = 0; i < pixels * channels; ++i) {
      const int64_t c = i % channels, left = i / channels * stride;
      int32_t sum = bias.data()[c];
      for (int64_t k = 0; k < 4 * taps; ++k) {
        sum += (rows[k % 4][(left + k / 4) * pitch + c] - dots->input_offset) *
               weights.data()[(k / 4 * channels + c) * 4 + k % 4];
      }
      ASSERT_EQ(sums.data()[i], sum) << "seed " << seed;
    }
  }
}

TEST_P(VectorKernelTest, Depthwise3x3) {
  const DepthwiseDots* dots = kernels_for(GetParam()).depthwise_dots;
  if (!dots) GTEST_SKIP() << "this set has no dot product of bytes";
  for (uint32_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const int64_t channels = dice.between(Depthwise3x3::kMinChannels, dice.coin() ? 70 : 200),
                  pitch = channels + dice.between(0, 2), width = dice.between(1, 12),
                  pixels = dice.between(1, 9), count = (pixels - 1) * pitch + channels;
    const GuardedRows<uint8_t> input(dice, 3, (width - 1) * pitch + channels);
    const auto weights = dice.integers<int8_t>(4 * (2 * pitch + channels), -128, 127);
    for (int64_t i = 0; i < 2 * pitch + channels; ++i) weights.data()[4 * i + 3] = 0;
    const auto initial = dice.integers<int32_t>(channels, -999, 999),
               room = dice.integers<int32_t>(count, 0, 9);
    const auto scales = dice.reals(channels, 0, 4e-3f), offsets = dice.reals(channels, -9, 9);
    const auto residual = dice.integers<uint8_t>(count, 0, 255),
               output = dice.integers<uint8_t>(count, 0, 255);
    const std::vector<const uint8_t*>& rows = input.pointers;
    const Depthwise3x3 d{{rows[0], rows[1], rows[2]},
                         width,
                         pitch,
                         dice.between(1, 2),
                         dice.between(0, 4),
                         static_cast<uint8_t>(dice.between(0, 255)),
                         initial.data(),
                         reinterpret_cast<const int32_t*>(weights.data()),
                         pitch,
                         room.data()};
    std::vector<int32_t> sums(count);
    for (int64_t i = 0; i < pixels * channels; ++i) {
      const int64_t c = i % channels, pixel = i / channels;
      int32_t& sum = sums[pixel * pitch + c] = initial.data()[c];
      for (int64_t tap = 0; tap < 9; ++tap) {
        const int64_t column = pixel * d.stride - d.pad_before + tap % 3;
        const int32_t x = column >= 0 && column < width ? rows[tap / 3][column * pitch + c] : d.zero_point;
        sum += (x - dots->input_offset) * weights.data()[(tap % 3 * pitch + c) * 4 + tap / 3];
      }
    }
    std::vector<uint8_t> expected = output.copy();
    Requantization<int32_t> r{sums.data(),
                              pitch,
                              pixels,
                              channels,
                              scales.data(),
                              offsets.data(),
                              random_rounding(dice),
                              expected.data(),
                              nullptr,
                              pitch,
                              dice.coin() ? residual.data() : nullptr,
                              nullptr,
                              pitch,
                              random_add(dice)};
    kScalarKernels.requantize_i32(r);
    r.sums = room.data(), r.output = output.data();
    dots->row_3x3(d, r);
    ASSERT_EQ(output.copy(), expected) << "seed " << seed;
  }
}

TEST_P(VectorKernelTest, PickingColumns) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t rows = dice.between(1, 3), width = dice.between(1, 60), columns = dice.between(1, 70);
    const auto from = dice.reals(rows * width, -9, 9), to = dice.reals(rows * columns, -9, 9);
    const auto picks = dice.integers<int32_t>(columns, 0, width - 1);
    if (dice.coin()) std::sort(picks.data(), picks.data() + columns);
    k.pick_columns({from.data(), width, to.data(), columns, rows, columns}, width, picks.data());
    return to.copy();
  });
}

template <class Input, class Output, class Kernel>
std::vector<Output> run_pool(Dice& dice, Kernel kernel) {
  const int64_t channels = dice.between(1, dice.coin() ? 20 : 300), rows = dice.between(0, 3),
                columns = dice.between(1, 3), pixels = dice.between(1, 4),
                pitch = channels + dice.between(0, 2);
  const GuardedRows<Input> input(dice, rows, (2 * (pixels - 1) + columns - 1) * pitch + channels);
  const auto output = dice.integers<Output>((pixels - 1) * pitch + channels, 0, 9);
  kernel(PoolRun<Input, Output>{input.pointers.data(), rows, 0, columns, pitch, pixels, 2 * pitch, channels,
                                output.data(), pitch});
  return output.copy();
}

TEST_P(VectorKernelTest, Pooling) {
  expect_same([](const Kernels& k, Dice& dice) { return run_pool<float, float>(dice, k.max_pool_f32); });
  expect_same([](const Kernels& k, Dice& dice) { return run_pool<uint8_t, uint8_t>(dice, k.max_pool_u8); });
  expect_same([](const Kernels& k, Dice& dice) {
    return run_pool<float, float>(dice, [&](const auto& run) { k.average_pool_f32(run, 1.0f / 7); });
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
    kernels_for(GetParam()).unary(op, {actual.data(), 0, actual.data(), 0, 1, std::ssize(x)});
    kScalarKernels.unary(op, {input.data(), 0, expected.data(), 0, 1, std::ssize(x)});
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

// Some rows are masked in part, and some in whole.
template <class Score, class Probability>
std::vector<float> run_softmax(void (*kernel)(const SoftmaxRows<Score, Probability>&), uint32_t seed) {
  Dice dice(seed);
  const int64_t rows = dice.between(1, 8), columns = dice.between(1, 70),
                stride = columns + dice.between(0, 2);
  const auto scores = dice.integers<Score>((rows - 1) * stride + columns, -4080, -4000);
  const auto output = dice.integers<Probability>(rows * (columns + 1) - 1, 0, 1);
  const auto mask = dice.integers<float>(rows * columns, -2, 2);
  mask.data()[dice.between(0, rows * columns - 1)] = dice.between(0, 3) ? -INFINITY
                                                     : dice.coin()      ? NAN
                                                                        : INFINITY;
  if (dice.coin()) std::fill_n(mask.data(), columns, -INFINITY);
  kernel({scores.data(), scores.data(), stride, rows, columns, output.data(), columns + 1, 0.25f,
          dice.coin() ? mask.data() : nullptr, dice.coin() ? columns : 0, dice.coin(),
          std::is_integral_v<Probability> ? 40000.0f : 1});
  const std::vector<Probability> result = output.copy();
  return {result.begin(), result.end()};
}

TEST_P(VectorKernelTest, Softmax) {
  using ::testing::NanSensitiveFloatNear;
  const Kernels& k = kernels_for(GetParam());
  for (uint32_t seed = 0; seed < 200; ++seed) {
    ASSERT_THAT(run_softmax(k.softmax, seed),
                Pointwise(NanSensitiveFloatNear(1e-6f), run_softmax(kScalarKernels.softmax, seed)));
    ASSERT_THAT(run_softmax(k.softmax_i16, seed),
                Pointwise(NanSensitiveFloatNear(1), run_softmax(kScalarKernels.softmax_i16, seed)));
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
    const auto integers = [&](int64_t length) { return dice.integers<float>(length, -9, 9); };
    const auto x = integers((rows - 1) * stride + count), y = integers((rows - 1) * stride + count);
    const auto means = integers(count), gains = integers(count), bias = integers(count);
    k.scale_columns(
        {x.data(), y.data(), {count, rows, stride}, means.data(), gains.data(), bias.data(), {-50, 70}});
    return y.copy();
  });
}

TEST_P(VectorKernelTest, Conversions) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = dice.between(1, 100);
    const auto x = dice.integers<float>(count, -600, 600), reals = dice.reals(count, 0, 1),
               from_fp16 = dice.reals(count, 0, 1);
    x.data()[0] = kSpecialValues[dice.between(0, std::ssize(kSpecialValues) - 1)];
    const auto quantized = dice.integers<uint8_t>(count, 0, 0);

    const Guarded<Half> fp16(std::vector<Half>(count), dice.coin());
    k.quantize(x.data(), quantized.data(), count, dice.coin() ? 2 : dice.real(0.1f, 5),
               random_rounding(dice));
    k.dequantize(quantized.data(), reals.data(), count, dice.real(0, 300), 77);

    k.to_half(reals.data(), fp16.data(), count);
    k.from_half(fp16.data(), from_fp16.data(), count);
    return std::tuple(quantized.copy(), reals.copy(), from_fp16.copy());
  });
}

template <class T>
std::vector<T> run_subtract_zero(Dice& dice, void (*kernel)(const Block<uint8_t, T>&, int32_t)) {
  const int64_t rows = dice.between(1, 3), columns = dice.between(1, 90),
                stride = columns + dice.between(0, 2);
  const auto quantized = dice.integers<uint8_t>((rows - 1) * stride + columns, 0, 255);
  const auto minus_zero = dice.integers<T>(rows * columns, 0, 0);
  kernel({quantized.data(), stride, minus_zero.data(), columns, rows, columns},
         static_cast<int32_t>(dice.between(0, 255)));
  return minus_zero.copy();
}

TEST_P(VectorKernelTest, Widening) {
  expect_same([](const Kernels& k, Dice& dice) { return run_subtract_zero(dice, k.subtract_zero_i16); });
  expect_same([](const Kernels& k, Dice& dice) { return run_subtract_zero(dice, k.subtract_zero_f32); });
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = 2 * dice.between(1, 100);
    const auto nibbles = dice.integers<uint8_t>(count / 2, 0, 255);
    const auto bytes = dice.integers<int8_t>(count, -128, 127);
    const auto of_bytes = dice.integers<int16_t>(count, 0, 0),
               of_nibbles = dice.integers<int16_t>(count, 0, 0);
    k.widen_bytes(bytes.data(), of_bytes.data(), count);
    k.nibbles_to_i16(nibbles.data(), of_nibbles.data(), count);
    k.nibbles_to_i8(nibbles.data(), bytes.data(), count);
    const auto zeros = dice.integers<float>(count / 2, -9, 9), scales = dice.reals(count / 2, -1, 1),
               reals = dice.reals(count, 0, 1);
    k.dequantize_weights({bytes.data(), count / 2, reals.data(), count / 2, 2, count / 2}, zeros.data(),
                         scales.data());
    return std::tuple(of_bytes.copy(), of_nibbles.copy(), bytes.copy(), reals.copy());
  });
}

template <class T>
auto run_interleave(Dice& dice, const Interleavers<T>& interleave) {
  const int64_t count = dice.between(1, 70);
  const auto run = [&](int64_t length) { return dice.integers<T>(length, 0, 255); };
  const auto a = run(count), b = run(count), c = run(count), two = run(2 * count), three = run(3 * count);
  interleave.two(a.data(), b.data(), two.data(), count);
  interleave.three(a.data(), b.data(), c.data(), three.data(), count);
  return std::pair(two.copy(), three.copy());
}

TEST_P(VectorKernelTest, Interleaving) {
  expect_same([](const Kernels& k, Dice& dice) { return run_interleave(dice, k.interleave_8); });
  expect_same([](const Kernels& k, Dice& dice) { return run_interleave(dice, k.interleave_32); });
}

TEST_P(VectorKernelTest, QuantizedArithmeticInPlace) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = dice.between(1, 200);
    const auto quantized = [&](int64_t length) { return dice.integers<uint8_t>(length, 0, 255); };
    const auto other = quantized(count), sums = quantized(count), products = quantized(count),
               entries = quantized(count);
    k.add_u8(random_add(dice), sums.data(), other.data(), sums.data(), count);
    const ops::QuantizedMul product{dice.between(0, 255), dice.between(0, 255),
                                    dice.coin() ? 0x1p-7f : dice.real(0, 0.1f), random_rounding(dice)};
    k.multiply_u8(product, other.data(), products.data(), products.data(), count);
    k.lookup(quantized(256).data(), entries.data(), entries.data(), count);
    return std::tuple(sums.copy(), products.copy(), entries.copy());
  });
}

template <class Sum>
auto run_requantize(Dice& dice, void (*kernel)(const Requantization<Sum>&)) {
  const int64_t rows = dice.between(1, 6), columns = dice.between(1, 140),
                stride = columns + dice.between(0, 2);
  const int64_t count = (rows - 1) * stride + columns, largest = dice.coin() ? 500 : 1 << 30;
  const auto sums = dice.integers<Sum>(rows * columns, -largest, largest);
  const float scale = dice.between(0, 7) ? 250.0f / static_cast<float>(largest) : 1e9f;
  const auto scales = dice.reals(columns, dice.coin() ? scale : 0, scale),
             offsets = dice.integers<float>(columns, -20, 20);
  const auto residual = dice.integers<uint8_t>(rows * columns, 0, 255),
             quantized = dice.integers<uint8_t>(count, 0, 255);
  const auto real_residual = dice.reals(rows * columns, -9, 9), reals = dice.reals(count, 0, 1);
  const bool is_real = dice.between(0, 2) == 0, adds = dice.coin();
  kernel({sums.data(), columns, rows, columns, scales.data(), offsets.data(), random_rounding(dice),
          is_real ? nullptr : quantized.data(), is_real ? reals.data() : nullptr, stride,
          adds && !is_real ? residual.data() : nullptr, adds && is_real ? real_residual.data() : nullptr,
          columns, random_add(dice)});
  return std::pair(quantized.copy(), reals.copy());
}

TEST_P(VectorKernelTest, Requantization) {
  expect_same([](const Kernels& k, Dice& dice) { return run_requantize(dice, k.requantize_i32); });
  expect_same([](const Kernels& k, Dice& dice) { return run_requantize(dice, k.requantize_f32); });
}

std::vector<ops::UnaryKind> epilogue_activations() {
  std::vector<ops::UnaryKind> kinds;
  for (size_t i = 0; i < names_of(ops::UnaryKind{}).size(); ++i) {
    if (ops::Epilogue::supports(static_cast<ops::UnaryKind>(i)))
      kinds.push_back(static_cast<ops::UnaryKind>(i));
  }
  return kinds;
}

template <class Sum>
auto run_epilogue(Dice& dice, ops::UnaryKind activation, void (*kernel)(const Requantization<Sum>&)) {
  const int64_t rows = dice.between(1, 6), columns = dice.between(1, 140),
                stride = columns + dice.between(0, 2), count = (rows - 1) * stride + columns;
  const auto sums = dice.integers<Sum>(rows * columns, -100'000, 100'000);
  const auto scales = dice.reals(columns, 0, dice.between(0, 7) ? 6e-5f : 1),
             offsets = dice.reals(columns, -2, 2), multipliers = dice.reals(columns, 0.1f, 60),
             residual_scales = dice.reals(columns, 0, 0.05f), reals = dice.reals(count, 0, 1);
  const auto residual = dice.integers<uint8_t>(rows * columns, 0, 255),
             quantized = dice.integers<uint8_t>(count, 0, 255);
  const bool is_real = dice.between(0, 2) == 0, adds = dice.coin();
  const ops::Epilogue epilogue{multipliers.copy(),
                               adds ? residual_scales.copy() : std::vector<float>(),
                               dice.between(0, 255),
                               dice.coin(),
                               {activation, 0.2f, 0.7f}};
  kernel({sums.data(),
          columns,
          rows,
          columns,
          scales.data(),
          offsets.data(),
          is_real ? ops::Rounding{.clamp = {}} : random_rounding(dice),
          is_real ? nullptr : quantized.data(),
          is_real ? reals.data() : nullptr,
          stride,
          adds ? residual.data() : nullptr,
          nullptr,
          columns,
          {},
          &epilogue,
          multipliers.data(),
          adds ? residual_scales.data() : nullptr});
  return std::pair(quantized.copy(), reals.copy());
}

TEST_P(VectorKernelTest, EpiloguesAreBitExact) {
  const std::vector<ops::UnaryKind> kinds = epilogue_activations();
  const auto any_kind = [&](Dice& dice) { return kinds[dice.between(0, std::ssize(kinds) - 1)]; };
  expect_same(
      [&](const Kernels& k, Dice& dice) { return run_epilogue(dice, any_kind(dice), k.requantize_i32); });
  expect_same(
      [&](const Kernels& k, Dice& dice) { return run_epilogue(dice, any_kind(dice), k.requantize_f32); });
}

TEST_P(VectorKernelTest, GatesAndDynamicRanges) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t count = dice.between(1, 200), step = dice.between(0, 1);
    const auto x = dice.integers<uint8_t>(count, 0, 255);
    const auto gate = dice.reals(step == 0 ? 1 : count, dice.coin() ? 0.1f : -1, 1);
    k.gate_u8({dice.between(0, 255), 0, dice.real(0, 3), random_rounding(dice)}, x.data(), gate.data(), step,
              x.data(), count);
    const auto [low, high] = k.range_with_zero(gate.data(), step == 0 ? 1 : count);
    return std::tuple(x.copy(), low, high);
  });
}

TEST_P(VectorKernelTest, OneNanSpoilsADynamicRange) {
  for (int64_t at = 0; at < 70; ++at) {
    const auto x = Dice(1).reals(70, -1, 1);
    x.data()[at] = NAN;
    EXPECT_TRUE(std::isnan(kernels_for(GetParam()).range_with_zero(x.data(), 70).high)) << at;
  }
}

TEST_P(VectorKernelTest, Transposition) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t rows = dice.between(1, 40), columns = dice.between(1, 40);
    const int64_t from_stride = columns + dice.between(0, 2), to_stride = rows + dice.between(0, 2);
    const auto x = dice.reals((rows - 1) * from_stride + columns, -1, 1),
               y = dice.reals((columns - 1) * to_stride + rows, -1, 1);
    k.transpose({x.data(), from_stride, y.data(), to_stride, rows, columns});
    return y.copy();
  });
}

TEST_P(VectorKernelTest, ElementwiseFunctionsOnSpacedRows) {
  expect_same([](const Kernels& k, Dice& dice) {
    const int64_t rows = dice.between(1, 5), columns = dice.between(1, 40), b_step = dice.between(0, 1);
    const int64_t stride = columns + dice.between(0, 2), b_stride = dice.coin() ? 0 : stride + 1;
    const auto a = dice.integers<float>((rows - 1) * stride + columns, -9, 9),
               b = dice.integers<float>((rows - 1) * b_stride + columns, 1, 3),
               y = dice.reals(rows * (columns + 1) - 1, -1, 1);
    k.binary({dice.coin() ? ops::BinaryKind::kPow : ops::BinaryKind::kSub},
             {a.data(), 1, b.data(), b_step, y.data(), columns, rows, stride, b_stride, columns + 1});
    k.unary({ops::UnaryKind::kNeg}, {y.data(), columns + 1, a.data(), stride, rows, columns});
    return std::pair(a.copy(), y.copy());
  });
}

TEST(ScalarKernels, AnEpiloguesActivationIsCloseToTheFunction) {
  std::vector<float> x = Dice(2).reals(2000, -12, 12).copy();
  x.insert(x.end(), {0, 1e-5f, -88, 100, -1e4f, 1e4f});
  const std::vector<float> ones(x.size(), 1), zeros(x.size());
  std::vector<float> actual(x.size()), expected(x.size());
  for (const ops::UnaryKind kind : epilogue_activations()) {
    const ops::Epilogue epilogue{.multipliers = ones, .activation = {kind, 0.2f, 0.7f}};
    kScalarKernels.unary(epilogue.activation, {x.data(), 0, expected.data(), 0, 1, std::ssize(x)});
    kScalarKernels.requantize_f32({x.data(),
                                   0,
                                   1,
                                   std::ssize(x),
                                   ones.data(),
                                   zeros.data(),
                                   {.clamp = {}},
                                   nullptr,
                                   actual.data(),
                                   0,
                                   nullptr,
                                   nullptr,
                                   0,
                                   {},
                                   &epilogue,
                                   ones.data()});
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_NEAR(actual[i], expected[i], 1e-4 * std::abs(expected[i]) + 4e-6)
          << name_of(kind) << " " << x[i];
  }
}

TEST(ScalarKernels, RoundTiesToEvenBeforeTheZeroPointAndSaturate) {
  const float x[] = {0.5f, 1.5f, 2.5f, -0.5f, -1.5f, 1e9f, -1e9f, NAN};
  uint8_t quantized[8];
  kScalarKernels.quantize(x, quantized, 8, 1, ops::Rounding::to_uint8(7));
  EXPECT_THAT(quantized, ::testing::ElementsAre(7, 9, 9, 7, 5, 255, 0, 0));
}

INSTANTIATE_TEST_SUITE_P(Vector, VectorKernelTest, ::testing::ValuesIn(testing::vector_isas()),
                         testing::isa_name);

}  // namespace
}  // namespace edgewise::kernels
