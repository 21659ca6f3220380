#include <gtest/gtest.h>

#include "support/made_up_sweep.h"
#include "support/results.h"
#include "workflow/results/comparison.h"

namespace edgewise::testing {
namespace {

MetricDefinition top1() { return metric_definition("top1"); }

std::string winner_of(ModelResults& model) {
  judge(model);
  return model.recommended ? model.recommended->recipe : "none";
}

std::string winner_of(SweepResults sweep) { return winner_of(sweep.models[0]); }

Evaluation with_hits(const MetricDefinition& metric, int hits) {
  return {.samples = 100,
          .metrics = {Metric::of_hits(
              metric, std::string(hits, Metric::kHit) + std::string(100 - hits, Metric::kMiss))},
          .scores_hash = std::to_string(hits)};
}

TEST(AccuracyCheck, IsJudgedOnTheMeasuredChange) {
  EXPECT_TRUE(AccuracyCheck::of(top1(), {-7.0 / 1000, -0.02, 0}, 0.7).within_budget);
  EXPECT_FALSE(AccuracyCheck::of(top1(), {-8.0 / 1000, -0.02, 0}, 0.7).within_budget);
  EXPECT_TRUE(AccuracyCheck::of(top1(), {}, 0).within_budget);
}

TEST(AccuracyCheck, IsUnconfirmedWhereTheIntervalCrossesTheBudget) {
  EXPECT_FALSE(AccuracyCheck::of(top1(), {-0.002, -0.009, 0.005}, 1).unconfirmed);
  EXPECT_TRUE(AccuracyCheck::of(top1(), {-0.005, -0.012, 0.002}, 1).unconfirmed);
  EXPECT_TRUE(AccuracyCheck::of(top1(), {-0.015, -0.022, -0.008}, 1).unconfirmed);
  EXPECT_FALSE(AccuracyCheck::of(top1(), {-0.020, -0.027, -0.013}, 1).unconfirmed);
  EXPECT_TRUE(AccuracyCheck::of(wer(), {0.005, -0.002, 0.012}, 1).unconfirmed);
  EXPECT_FALSE(AccuracyCheck::of(wer(), {-0.005, -0.012, 0.002}, 1).unconfirmed);
}

TEST(AccuracyCheck, ABudgetIsInTheMetricsUnitAndDirection) {
  EXPECT_EQ(winner_of(made_up_sweep(psnr(), {32, 31.6, 31.4}, {.max_drop = 0.5})), "v1");
  EXPECT_EQ(winner_of(made_up_sweep(wer(), {0.100, 0.104, 0.106}, {.max_drop = 0.5})), "v1");
  EXPECT_EQ(winner_of(made_up_sweep(wer(), {0.100, 0.104, 0.050}, {.max_drop = 0.5})), "v2");
  EXPECT_EQ(winner_of(made_up_sweep(psnr(), {30, 29.8, 29.6}, {.min_relative_score = 0.99})), "v1");
  EXPECT_EQ(winner_of(made_up_sweep(wer(), {0.200, 0.201, 0.203}, {.min_relative_score = 0.99})), "v1");
}

TEST(AccuracyCheck, NeedsAsManySamplesForAnErrorRateAsForItsAccuracy) {
  const AccuracyCheck
      accuracy =
          AccuracyCheck::between(with_hits(top1(), 90), with_hits(top1(), 89), 2).value_or(AccuracyCheck{}),
      errors =
          AccuracyCheck::between(with_hits(wer(), 10), with_hits(wer(), 11), 2).value_or(AccuracyCheck{});
  EXPECT_GT(accuracy.samples_needed, 100);
  EXPECT_EQ(errors.samples_needed, accuracy.samples_needed);
}

TEST(AccuracyCheck, ExpectIsInTheMetricsUnitAndDirection) {
  EXPECT_FALSE(ScoreCheck::of(evaluation_with(top1(), 0.76), 76).is_below_expected);
  EXPECT_TRUE(ScoreCheck::of(evaluation_with(top1(), 0.76), 0.77).is_below_expected);
  EXPECT_TRUE(ScoreCheck::of(evaluation_with(psnr(), 29), 30).is_below_expected);
  EXPECT_FALSE(ScoreCheck::of(evaluation_with(wer(), 0.07), 8).is_below_expected);
  EXPECT_TRUE(ScoreCheck::of(evaluation_with(wer(), 0.09), 8).is_below_expected);
}

TEST(AccuracyCheck, SplitsTheLossBetweenTheRecipeAndTheDevice) {
  std::optional<Evaluation> on_host[] = {with_hits(top1(), 90), with_hits(top1(), 80)};
  ModelResults model{.variants = {{.recipe = "fp32", .evaluation = with_hits(top1(), 90)},
                                  {.variant_index = 1, .evaluation = with_hits(top1(), 65)}}};
  judge_variants(model, on_host);
  EXPECT_TRUE(model.variants[0].budgets.is_confirmed());
  const AccuracyLossBreakdown split = model.variants[1].loss_split.value_or(AccuracyLossBreakdown{});
  EXPECT_DOUBLE_EQ(model.variants[1].change().value_or(Estimate{}).value, -0.25);
  EXPECT_DOUBLE_EQ(split.quantization.value, -0.10);
  EXPECT_DOUBLE_EQ(split.device.value, -0.15);
}

TEST(Recommendation, SkipsPendingVariantsAndEmulatedFormats) {
  SweepResults sweep = made_up_sweep(top1(), {0.9, 0.9, 0.9, 0.9});
  sweep.models[0].variants[2].is_finished = false;
  sweep.models[0].variants[3].compiled = Compiled{.info = {.emulated_format = "float8"}};
  EXPECT_EQ(winner_of(sweep), "v1");
}

TEST(Recommendation, NeedsAFloatModelThatWorks) {
  SweepResults sweep = made_up_sweep(top1(), {0.9, 0.9});
  sweep.models[0].score_check = {.expected = 0.95, .is_below_expected = true};
  EXPECT_EQ(winner_of(sweep), "none");
}

TEST(Recommendation, ATieGoesToTheConfirmedThenTheBetterThenTheSmaller) {
  ModelResults model = made_up_sweep(wer(), {0.1, 0.1, 0.1, 0.1}).models[0];
  model.variants[1].speed = speed_of(3);
  model.variants[2].speed = speed_of(3.05);
  model.variants[3].speed = speed_of(3.3, 0.2);
  model.variants[2].compiled = Compiled{.artifact = {.bytes = 10}};
  EXPECT_EQ(winner_of(model), "v2");
  EXPECT_EQ(model.recommended_by_device.at(0).ties.size(), 2);
  model.variants[3].evaluation = evaluation_with(wer(), 0.098);
  EXPECT_EQ(winner_of(model), "v3");
  model.variants[3].evaluation = evaluation_with(wer(), 0.098, 0.003);
  EXPECT_EQ(winner_of(model), "v2");
  EXPECT_EQ(model.variants[3].budgets.unconfirmed, std::vector{BudgetKind::kAccuracy});
}

TEST(ResourceBudget, AreMissedUnconfirmedOrUnknown) {
  ModelResults model = made_up_sweep(top1(), {0.9}).models[0];
  VariantResult& row = model.variants[0];
  row.speed = speed_of(3, 0.1);
  const auto status_at = [&](double max_ms) {
    row.limits.latency_ms = max_ms;
    judge(model);
    return row.budgets;
  };
  EXPECT_TRUE(status_at(3.4).is_confirmed());
  EXPECT_EQ(status_at(3.2).unconfirmed, std::vector{BudgetKind::kLatency});
  EXPECT_EQ(status_at(2.9).missed, std::vector{BudgetKind::kLatency});
  row.speed.reset();
  EXPECT_EQ(status_at(3.4).within, std::nullopt);
  EXPECT_EQ(winner_of(model), "none");
}

TEST(Comparison, ARegressionFollowsTheMetricsDirection) {
  const auto regressions = [](const MetricDefinition& metric, double before, double after) {
    return must(Comparison::of(made_up_sweep(metric, {before}), made_up_sweep(metric, {after}), {}))
        .regressions();
  };
  EXPECT_EQ(regressions(wer(), 0.1, 0.2), 1);
  EXPECT_EQ(regressions(wer(), 0.2, 0.1), 0);
  EXPECT_EQ(regressions(psnr(), 32, 30), 1);
  EXPECT_EQ(regressions(psnr(), 30, 32), 0);
}

}  // namespace
}  // namespace edgewise::testing
