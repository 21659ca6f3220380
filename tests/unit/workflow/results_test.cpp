#include "workflow/results/results.h"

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

Evaluation with_hits(int hits, std::string_view engine) {
  std::vector<Metric::Outcome> outcomes(100, Metric::Outcome::kMiss);
  std::fill_n(outcomes.begin(), hits, Metric::Outcome::kHit);
  return {.card = {{Metric::share_of_hits("top1", outcomes)}},
          .scores_hash = Hash::of(bytes_of(fmt::format("{} {}", hits, engine)))};
}

TEST(SweepResults, SplitsTheLossBetweenTheRecipeAndTheDevice) {
  std::optional<Evaluation> on_host[] = {with_hits(90, "host"), with_hits(80, "host")};
  ModelResults results{.variants = {{.evaluation = with_hits(90, "board")},
                                    {.making = 1, .evaluation = with_hits(65, "board")}}};
  results.judge(on_host);
  const Verdict baseline = results.variants[0].verdict.value_or(Verdict{}),
                verdict = results.variants[1].verdict.value_or(Verdict{});
  EXPECT_TRUE(baseline.within_budget && !baseline.unconfirmed);
  const LossSplit split = results.variants[1].split.value_or(LossSplit{});
  EXPECT_DOUBLE_EQ(verdict.change.value, -0.25);
  EXPECT_DOUBLE_EQ(split.quantization.value, -0.10);
  EXPECT_DOUBLE_EQ(split.device.value, -0.15);
  EXPECT_TRUE(split.device.is_resolved());
}

// Its rounds lie up to `spread` of the median to each side.
VariantResult timed(const char* recipe, double ms, bool keeps_accuracy, double spread = 0) {
  Speed speed{.latency = {.median = ms}};
  for (int round = 0; round < 12; ++round)
    speed.rounds.push_back({.median_ms = ms * (1 + spread * (round % 3 - 1))});
  return {.recipe = recipe,
          .verdict = Verdict{.within_budget = keeps_accuracy},
          .speed = speed,
          .is_finished = true};
}

TEST(SweepResults, RecommendsTheFastestFinishedVariantWithinTheBudget) {
  VariantResult rows[] = {timed("slow", 4, true), timed("fast", 3, true), timed("lossy", 1, false),
                          timed("pending", 1, true), timed("fp8", 1, true)};
  rows[3].is_finished = false;
  rows[4].compiled = Compiled{.facts = {.emulated_format = "float8"}};
  EXPECT_EQ(best_of(rows).variant->recipe, "fast");
}

TEST(SweepResults, ATieGoesToTheConfirmedThenTheMoreAccurateThenTheSmaller) {
  VariantResult rows[] = {timed("slow", 4, true), timed("a", 3, true), timed("b", 3.05, true),
                          timed("c", 3.3, true, 0.2)};
  const auto winner = [&] { return best_of(rows).variant->recipe; };
  for (VariantResult& row : rows) row.compiled = Compiled{{.bytes = row.recipe == "b" ? 10 : 20}};
  EXPECT_EQ(best_of(rows).tied, (std::vector<const VariantResult*>{&rows[1], &rows[3]}));
  EXPECT_EQ(winner(), "b");
  rows[0].verdict = rows[3].verdict = Verdict::of({0.002, 0, 0.004}, 1);
  EXPECT_EQ(winner(), "c");
  rows[3].verdict = Verdict::of({0.002, -0.02, 0.02}, 1);
  EXPECT_EQ(winner(), "b");
}

TEST(SweepResults, ALatencyWhoseIntervalCrossesItsLimitIsUnconfirmed) {
  VariantResult row = timed("int8", 3, true, 0.1);
  row.limits.latency_ms = 3.2;
  EXPECT_EQ(row.budgets_unconfirmed(), std::vector<std::string_view>{"latency"});
  row.limits.latency_ms = 3.4;
  EXPECT_TRUE(row.is_confirmed());
}

TEST(SweepResults, ALimitThatWasNotMeasuredIsNotKept) {
  VariantResult row = timed("int8", 3, true);
  row.limits.latency_ms = 3;
  EXPECT_EQ(row.within_budget(), true);
  row.limits.latency_ms = 2.9;
  EXPECT_EQ(row.budgets_missed(), std::vector<std::string_view>{"latency"});
  row.speed.reset();
  EXPECT_EQ(row.within_budget(), std::nullopt);
  EXPECT_EQ(best_of({&row, 1}).variant, nullptr);
}

}  // namespace
}  // namespace edgewise
