#include <cmath>
#include <random>

#include "evaluation/tasks/classification/metrics.h"
#include "evaluation/tasks/detection/metrics.h"
#include "support/results.h"

namespace edgewise::testing {
namespace {

int64_t rank_among(const std::vector<float>& scores, int32_t label) { return rank_of(scores, label); }

Metric top1_of(const char* hits) {
  return Metric::of_hits(MetricDefinition::accuracy("top1", "top-1"), hits);
}

void expect_interval(const Estimate& estimate, double low, double high) {
  EXPECT_NEAR(estimate.low, low, 1e-8);
  EXPECT_NEAR(estimate.high, high, 1e-8);
}

TEST(Classification, TiesGoToTheLowerClass) {
  EXPECT_EQ(rank_among({1, 5, 5, 5}, 1), 0);
  EXPECT_EQ(rank_among({1, 5, 5, 5}, 3), 2);
  EXPECT_EQ(rank_among({1, 5, 5, 5}, 0), 3);
}

TEST(Classification, NanIsNeverRight) {
  EXPECT_EQ(rank_among({NAN, 1}, 0), INT64_MAX);
  EXPECT_EQ(rank_among({NAN, 9, NAN, 1}, 1), 2);
}

TEST(Classification, PairsOnlyTheSamplesThatBothRunsScored) {
  const Estimate change = top1_of("-011011").change_from(top1_of("110-11-")).value_or(Estimate{});
  const Estimate expected = paired_difference({.samples = 4, .gained = 1, .lost = 2});
  EXPECT_EQ(change.value, -0.25);
  expect_interval(change, expected.low, expected.high);
}

// Each image has one object, which the detector finds with a known chance. False boxes score lower, so AP is
// that chance.
TEST(Intervals, ThatOfApCoversTheTruth) {
  constexpr int kImages = 150, kTrials = 300;
  constexpr Box kObject{10, 10, 50, 50}, kElsewhere{100, 100, 20, 20};
  const GroundTruth ground_truth{
      .images = std::vector<AnnotatedImage>(kImages, {.objects = {{kObject, 2500}}}), .category_ids = {1}};
  std::mt19937 random(1);
  int covered = 0, covered_in_pairs = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<Detection> better, worse;
    for (int32_t image = 0; image < kImages; ++image) {
      const auto draw = random() % 100;
      better.push_back(draw < 70 ? Detection{image, 0, kObject, 0.9} : Detection{image, 0, kElsewhere, 0.1});
      if (draw < 50) worse.push_back(better.back());
    }
    const Metric ap = score_detector(ground_truth, better).primary();
    const Estimate alone = ap.estimate().value_or(Estimate{});
    const Estimate change =
        score_detector(ground_truth, worse).primary().change_from(ap).value_or(Estimate{});
    covered += alone.low <= 0.7 && 0.7 <= alone.high;
    covered_in_pairs += change.low <= -0.2 && -0.2 <= change.high;
    EXPECT_LT(alone.high - alone.low, 0.3);
  }
  EXPECT_GE(covered, 0.92 * kTrials);
  EXPECT_GE(covered_in_pairs, 0.92 * kTrials);
}

// The limits are the roots of the score test's quadratic, from numpy.roots.
TEST(Intervals, Wilson) {
  expect_interval(proportion(81, 263), 0.25528852, 0.36620958);
  expect_interval(proportion(915, 1000), 0.89608711, 0.93073668);
  expect_interval(proportion(0, 20), 0, 0.16112516);
  expect_interval(proportion(29, 29), 0.8830302, 1);
  expect_interval(proportion(0, 0), 0, 1);
}

// The limits come from maximising the trinomial likelihood numerically, without the closed form.
TEST(Intervals, Tango) {
  expect_interval(paired_difference({1000, 0, 0}), -0.00382676, 0.00382676);
  expect_interval(paired_difference({1000, 2, 7}), -0.0126178, 0.00109939);
  expect_interval(paired_difference({500, 0, 3}), -0.01749025, 0.00167009);
  expect_interval(paired_difference({21, 7, 1}), 0.02600303, 0.51723228);
  expect_interval(paired_difference({10000, 130, 95}), 0.0005648, 0.00648997);
  expect_interval(paired_difference({0, 0, 0}), -1, 1);
  EXPECT_EQ(paired_difference({10, 0, 10}).low, -1);
}

TEST(Intervals, PairedIntervalCoversTheTruthWhenFewSamplesDiffer) {
  std::mt19937 random(1);
  int covered = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    PairedCounts counts{.samples = 500};
    for (int sample = 0; sample < counts.samples; ++sample) {
      const auto draw = random() % 1000;
      counts.gained += draw < 1;
      counts.lost += draw >= 995;
    }
    const Estimate estimate = paired_difference(counts);
    covered += estimate.low <= -0.004 && -0.004 <= estimate.high;
  }
  EXPECT_GE(covered, 940);
}

}  // namespace
}  // namespace edgewise::testing
