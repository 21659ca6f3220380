// The contract of engine/kernels/gemm.h as plain sums, for all four kinds of input.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "engine/kernels/kernels.h"
#include "support/guarded.h"

namespace edgewise::testing {

// One seeded call of a kernel, with every array between guard pages. Integers span their whole range, so
// 16-bit sums wrap. fp32 and fp16 values are small integers, whose sums are exact in any order.
template <class Input>
class GemmCase {
  using Weight = kernels::WeightOf<Input>;
  using Sum = kernels::SumOf<Input>;
  static constexpr bool kIsReal = std::is_floating_point_v<Sum>;

 public:
  GemmCase(const kernels::GemmKernel<Input>& kernel, Dice& dice, bool has_nibbles = false)
      : kernel_(kernel), dice_(dice), has_nibbles_(has_nibbles) {}

  void check() {
    const int64_t rows = dice_.between(1, 3 * kernel_.mr + 1), nr = kernel_.nr;
    const int64_t columns = dice_.coin() ? nr : dice_.between(1, nr);
    const bool in_place = dice_.between(0, 3) == 0, finishes = kIsReal && dice_.coin();
    const int64_t stride = (in_place ? nr : columns) + dice_.between(0, 3);
    const int64_t initial_stride = in_place ? stride : dice_.coin() ? nr + 1 : 0;
    const int64_t residual_stride = columns + dice_.between(0, 3);

    int64_t depth = 0;
    std::vector<kernels::Segment> parts(dice_.between(1, 3));
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i] = {depth + 3 * static_cast<int64_t>(i), kernel_.kr * dice_.between(1, 19)};
      depth += parts[i].length;
    }
    std::vector<int64_t> starts(rows);
    for (int64_t row = 0; row < rows; ++row) starts[row] = 5 * (rows - 1 - row);
    const Guarded<kernels::Segment> segments(parts, true);
    const Guarded<int64_t> offsets(starts, true);
    const auto input = factors<Input>(starts[0] + parts.back().offset + parts.back().length);
    const auto weights = factors<Weight>(depth * nr);
    if constexpr (std::is_same_v<Input, uint8_t>) {
      if (kernel_.needs_small_pairs) shrink_pairs(weights.data(), depth * nr);
      if (has_nibbles_) {
        // The extremes, which the bound on narrow sums must hold for, or else any nibbles.
        const bool is_extreme = dice_.coin();
        if (is_extreme) std::fill_n(input.data(), starts[0] + parts.back().offset + parts.back().length, 255);
        for (int8_t& w : std::span(weights.data(), depth * nr))
          w = static_cast<int8_t>(is_extreme ? -8 : w >> 4);
      }
    }
    const auto initial = sums((rows - 1) * initial_stride + nr);
    const auto residual = sums((rows - 1) * residual_stride + columns);
    const auto output = in_place ? initial : sums((rows - 1) * stride + columns);
    if constexpr (kIsReal) {
      initial.data()[0] = dice_.coin() ? NAN : dice_.coin() ? INFINITY : -INFINITY;
    }

    const kernels::GemmArguments<Input> g{input.data(),
                                          offsets.data(),
                                          rows,
                                          segments.data(),
                                          std::ssize(parts),
                                          weights.data(),
                                          initial.data(),
                                          initial_stride,
                                          output.data(),
                                          stride,
                                          columns,
                                          finishes && dice_.coin() ? residual.data() : nullptr,
                                          residual_stride,
                                          finishes ? ops::Clamp{-50, 300} : ops::Clamp{},
                                          weights.data() + depth * nr,
                                          dice_.between(0, 999)};
    std::vector<Sum> expected = output.copy();
    for (int64_t i = 0; i < rows * columns; ++i) {
      expected[i / columns * stride + i % columns] = oracle(g, i / columns, i % columns);
    }
    if constexpr (!kIsReal) {
      if (kernel_.requantizes && columns == nr) check_requantized(g);
    }
    kernel_.run(g);
    for (size_t i = 0; i < expected.size(); ++i) {
      const Sum actual = output.data()[i];
      if (actual == expected[i] || (std::isnan(actual) && std::isnan(expected[i]))) continue;
      FAIL() << "tile " << kernel_.mr << "x" << nr << "x" << kernel_.kr << " on " << rows << "x" << columns
             << "x" << depth << ": element " << i << " is " << actual << ", not " << expected[i];
    }
  }

 private:
  template <class T>
  static int64_t whole(T x) {
    return static_cast<int64_t>(static_cast<float>(x));
  }

  Sum oracle(const kernels::GemmArguments<Input>& g, int64_t row, int64_t column) const {
    const int64_t kr = kernel_.kr;
    const Input* x = g.input + g.row_offsets[row];
    const Weight* w = g.weights + column * kr;
    int64_t products = 0;
    for (const kernels::Segment& segment : std::span(g.segments, g.segment_count)) {
      for (int64_t k = segment.offset; k < segment.offset + segment.length; k += kr, w += kernel_.nr * kr) {
        for (int64_t i = 0; i < kr; ++i) products += (whole(x[k + i]) - kernel_.input_offset) * whole(w[i]);
      }
    }
    const Sum initial = g.initial[row * g.initial_stride + column];
    if constexpr (kIsReal) {
      return g.clamp(initial + products + (g.residual ? g.residual[row * g.residual_stride + column] : 0));
    } else {
      return static_cast<int32_t>(initial + products);
    }
  }

  void check_requantized(kernels::GemmArguments<Input> g) {
    const int64_t stride = g.columns + dice_.between(0, 3);
    const auto initial = dice_.integers<Sum>(g.columns, -9, 9);
    const auto scales = dice_.reals(g.columns, -2e-3f, 2e-3f), offsets = dice_.reals(g.columns, -50, 50);
    const float extremes[] = {1e9f, -1e9f, INFINITY, NAN};
    scales.data()[dice_.between(0, g.columns - 1)] = extremes[dice_.between(0, 3)];
    const int64_t tie = dice_.between(0, g.columns - 1);
    scales.data()[tie] = 0, offsets.data()[tie] = dice_.between(-9, 9) + 0.5f;
    const auto output = dice_.integers<uint8_t>((g.rows - 1) * stride + g.columns, 0, 255);
    const kernels::Requantization<int32_t> r{
        .rows = g.rows,
        .columns = g.columns,
        .scales = scales.data(),
        .offsets = offsets.data(),
        .rounding = ops::Rounding::to_uint8(dice_.between(0, 255),
                                            dice_.coin() ? ops::Clamp{} : ops::Clamp{-2.5f, 40.5f}),
        .output = output.data(),
        .output_stride = stride};
    g.initial = initial.data(), g.initial_stride = 0, g.output = nullptr, g.requantization = &r;
    std::vector<uint8_t> expected = output.copy();
    for (int64_t i = 0; i < g.rows * g.columns; ++i) {
      const int64_t row = i / g.columns, c = i % g.columns;
      const float real = static_cast<float>(oracle(g, row, c)) * r.scales[c] + r.offsets[c];
      const float bounded = std::isnan(real) ? r.rounding.clamp.low : r.rounding.clamp(real);
      expected[row * stride + c] = static_cast<uint8_t>(std::lrint(bounded) + r.rounding.zero_point);
    }
    kernel_.run(g);
    EXPECT_EQ(output.copy(), expected)
        << "tile " << kernel_.mr << "x" << kernel_.nr << " on " << g.rows << " rows";
  }

  template <class T>
  Guarded<T> factors(int64_t count) {
    if constexpr (std::is_same_v<T, Half>) {
      std::vector<Half> values(count);  // 57 products of these stay below 2048, where fp16 is exact
      for (Half& value : values) value = Half(static_cast<float>(dice_.between(-5, 5)));
      return {values, dice_.coin()};
    } else if constexpr (kIsReal) {
      return dice_.integers<T>(count, -20, 20);
    } else {
      return dice_.integers<T>(count, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    }
  }

  // Odd floats this large are not exact in fp16, so a kernel that rounds them to fp16 fails.
  Guarded<Sum> sums(int64_t count) {
    if (kIsReal)
      return dice_.coin() ? dice_.integers<Sum>(count, -99, 99) : dice_.integers<Sum>(count, -9999, 9999);
    return dice_.integers<Sum>(count, INT32_MIN, INT32_MAX);
  }

  // Brings the pairs that break the bound exactly on to it.
  static void shrink_pairs(int8_t* weights, int64_t count) {
    for (int64_t i = 0; i < count; i += 2) {
      const int sum = weights[i] + weights[i + 1];
      if (std::abs(sum) > 128) weights[i + 1] = static_cast<int8_t>((sum > 0 ? 128 : -128) - weights[i]);
    }
  }

  const kernels::GemmKernel<Input>& kernel_;
  Dice& dice_;
  bool has_nibbles_;
};

template <class Input>
void check_gemm_kernels(std::span<const kernels::GemmKernel<Input>> list, bool has_nibbles = false) {
  Dice dice(1);
  for (size_t i = 0; i < list.size(); ++i) {
    EXPECT_EQ(list[i].nr % 2, 0);
    EXPECT_TRUE(i == 0 || list[i].nr < list[i - 1].nr) << "the widest panel must be first";
    for (int trial = 0; trial < 100; ++trial)
      ASSERT_NO_FATAL_FAILURE(GemmCase(list[i], dice, has_nibbles).check());
  }
}

}  // namespace edgewise::testing
