#include <cmath>
#include <random>

#include "metrics/classification.h"
#include "support/results.h"

namespace edgewise::testing {
namespace {

int64_t rank_among(const std::vector<float>& scores, int64_t label) {
  ClassificationScore score;
  must(score.add(0, scores, label));
  return score.outcomes()[0].rank;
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
  EXPECT_EQ(rank_among({NAN, 1}, 0), ClassificationScore::kUnranked);
  EXPECT_EQ(rank_among({NAN, 9, NAN, 1}, 1), 2);
}

TEST(Classification, RefusesALabelBeyondTheClasses) {
  ClassificationScore score;
  EXPECT_TRUE(
      is_invalid(score.add(0, std::vector<float>{1, 2}, 2), "label 2 is beyond the model's 2 classes"));
  EXPECT_EQ(score.samples(), 0);
}

TEST(Classification, CountsTheTopK) {
  const ClassificationScore score({{0, 0}, {1, 4}, {2, 5}, {3, 1}});
  EXPECT_EQ(score.top(1).value, 0.25);
  EXPECT_EQ(score.top(5).value, 0.75);
}

TEST(Classification, PairsOnlyTheSamplesThatBothRunsScored) {
  const ClassificationScore baseline({{0, 0}, {1, 0}, {2, 3}, {4, 0}, {5, 0}});
  const ClassificationScore variant({{1, 2}, {2, 0}, {3, 0}, {4, 1}, {5, 0}, {6, 0}});
  const Estimate expected = paired_difference({.samples = 4, .gained = 1, .lost = 2});
  EXPECT_EQ(variant.change_from(baseline, 1).value, -0.25);
  expect_interval(variant.change_from(baseline, 1), expected.low, expected.high);
  EXPECT_EQ(variant.change_from(baseline, 5).value, 0);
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
