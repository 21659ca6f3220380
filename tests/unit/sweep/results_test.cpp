#include "sweep/results.h"

#include <gtest/gtest.h>

namespace edgewise {
namespace {

TEST(Verdict, IsJudgedOnTheMeasuredChange) {
  EXPECT_TRUE(Verdict::of({-7.0 / 1000, -0.02, 0}, 0.7).within_budget);
  EXPECT_FALSE(Verdict::of({-8.0 / 1000, -0.02, 0}, 0.7).within_budget);
  EXPECT_TRUE(Verdict::of({}, 0).within_budget);
}

TEST(Verdict, IsUnconfirmedWhereTheIntervalCrossesTheBudget) {
  EXPECT_FALSE(Verdict::of({-0.002, -0.009, 0.005}, 1).unconfirmed);
  EXPECT_TRUE(Verdict::of({-0.005, -0.012, 0.002}, 1).unconfirmed);
  EXPECT_TRUE(Verdict::of({-0.015, -0.022, -0.008}, 1).unconfirmed);
  EXPECT_FALSE(Verdict::of({-0.020, -0.027, -0.013}, 1).unconfirmed);
}

TEST(SweepResults, RecommendsTheFastestFinishedVariantWithinTheBudget) {
  const auto timed = [](const char* recipe, double ms, bool within_budget) {
    return VariantResult{.recipe = recipe,
                         .verdict = Verdict{.within_budget = within_budget},
                         .speed = Speed{.latency = {.median = ms}}};
  };
  const SweepResults results{
      .variants = {timed("slow", 3, true), timed("fast", 2, true), timed("lossy", 1, false), {"pending"}}};
  EXPECT_EQ(results.recommended()->recipe, "fast");
  EXPECT_FALSE(results.complete());
}

}  // namespace
}  // namespace edgewise
