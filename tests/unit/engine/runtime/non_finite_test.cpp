// Infinities, NaN and masks reach the outputs that depend on them and no others, on every instruction set.
#include <cmath>
#include <set>

#include "engine/runtime/conv/outliers.h"
#include "engine/runtime/weight_store.h"
#include "support/random_plan.h"

namespace edgewise::testing {
namespace {

constexpr auto kFloat = DType::kFloat32;
constexpr auto kLast = ops::Layout::kChannelsLast;

// Runs each kernel candidate of the first step against the scalar kernels, and returns the kernels' names.
std::set<std::string> expect_scalar_results(const PlanBuilder& builder, float tolerance) {
  std::set<std::string> kernels;
  const std::vector<float> expected = builder.values.back().to_vector<float>();
  for (const Isa isa : all_isas()) {
    for (int64_t choice = 0, choices = 1; choice < choices && cpu_supports(isa); ++choice) {
      runtime::WeightStore store;
      Session session =
          must(Session::create(builder.plan, {static_cast<int>(1 + choice % 3), isa}, {&choice, 1}, store));
      choices = session.steps()[0].choices;
      const std::string kernel = *kernels.insert(session.steps()[0].kernel).first;
      const std::vector<float> actual = must(session.run_on({&builder.values[0], 1}))[0].to_vector<float>();
      const auto [got, wanted] = std::ranges::mismatch(actual, expected, [&](float a, float b) {
        return std::isfinite(b) ? std::abs(a - b) <= tolerance * std::max(1.0f, std::abs(b))
                                : a == b || (std::isnan(a) && std::isnan(b));
      });
      EXPECT_TRUE(got == actual.end())
          << kernel << ": " << got - actual.begin() << " is " << *got << ", not " << *wanted;
    }
  }
  return kernels;
}

TEST(Outliers, StayOutOfTheRestOfTheirWinogradTile) {
  if (best_isa() == Isa::kScalar) GTEST_SKIP() << "this CPU has only the scalar kernels";
  std::set<std::string> kernels;
  Dice dice(0);
  for (int trial = 0;
       const float outlier : {-3.4e38f, INFINITY, -INFINITY, NAN, -1e30f, -1e9f, 1e6f, -1e4f}) {
    // Some layers are deep enough for several blocks of narrow weights.
    const bool is_deep = ++trial % 3 == 0;
    const int64_t inputs = is_deep ? 270 : 24, outputs = trial % 2 ? 70 : 21, pad = trial / 2 % 2;
    Tensor x =
        random_tensor(dice, kFloat, {is_deep ? 1 : 2, is_deep ? 7 : 13, is_deep ? 8 : 14, inputs}, -3, 3);
    x.values<float>()[dice.between(0, x.elements() - 1)] = outlier;
    PlanBuilder layer(x);
    const ops::ConvGeometry geometry{{{3, 1, 1, pad, pad}, {3, 1, 1, 1, pad}}, 1, kLast};
    const Tensor weights =
        random_tensor(dice, is_deep ? DType::kFloat16 : kFloat, {outputs, inputs, 3, 3}, -1, 1);
    const Shape shape = must(geometry.output_shape(x.type(), weights.type()));
    const TensorId y =
        layer.add(ops::Conv{geometry, trial % 4 == 1 ? ops::Clamp{.low = 0} : ops::Clamp{}},
                  {0, layer.constant(weights), layer.constant(random_tensor(dice, kFloat, {outputs}, -9, 9)),
                   layer.constant(random_tensor(dice, kFloat, shape, -9, 9))});
    layer.plan.outputs = {{"y", y}};
    SCOPED_TRACE(outlier);
    kernels.merge(expect_scalar_results(layer, 1e-3f));
  }
  for (const char* method : {"f2_f32", "f4_f32", "_lazy_f32"})
    EXPECT_THAT(kernels, ::testing::Contains(::testing::HasSubstr(method)));
}

TEST(Outliers, AreNotJustLargeValues) {
  std::vector<float> rows(4 * 10, 5000);
  const auto has_outliers = [&](float max_abs) {
    return runtime::has_outliers({rows.data(), 10, 1, 2, 8, max_abs});
  };
  EXPECT_FALSE(has_outliers(5000));
  for (const int at : {17, 18, 19, 27, 28, 29, 37, 38}) rows[at] = 1;
  EXPECT_FALSE(has_outliers(5000));
  rows[39] = 1;  // the last window now holds only ones
  EXPECT_TRUE(has_outliers(5000));
}

TEST(Nan, ReachesEveryMaximumAndMinimumThatItIsPartOf) {
  Dice dice(0);
  Tensor x = random_tensor(dice, kFloat, {1, 3, 3, 150}, -9, 9);
  for (int64_t pixel = 0; pixel < 9; ++pixel) x.values<float>()[pixel * 150 + 18 * pixel + 5] = NAN;
  const std::pair<Op, int64_t> cases[] = {{ops::Pool{ops::PoolKind::kMax, {{{3}, {3}}, kLast}}, 9},
                                          {ops::Pool{ops::PoolKind::kMax, {{{2}, {2}}, kLast}}, 16},
                                          {ops::Reduce{ops::ReduceKind::kMax, {3}}, 9},
                                          {ops::Reduce{ops::ReduceKind::kMin, {1, 2}}, 9},
                                          {ops::Unary::clamping({0, 6}), 9}};
  for (const auto& [op, nans] : cases) {
    PlanBuilder step(x);
    step.plan.outputs = {{"y", step.add(op, {0})}};
    EXPECT_EQ(
        std::ranges::count_if(step.values.back().values<float>(), [](float y) { return std::isnan(y); }),
        nans)
        << op.name();
    expect_scalar_results(step, 0);
  }
}

}  // namespace
}  // namespace edgewise::testing
