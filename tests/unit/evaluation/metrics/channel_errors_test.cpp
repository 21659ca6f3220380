#include "evaluation/metrics/channel_errors.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace edgewise {
namespace {

using Kind = ChannelSummary::Kind;

// value(channel, draw) and error(channel, draw) are given unit normal draws.
template <class Value, class Error>
ChannelSummary summary_of(int64_t samples, int64_t channels, const Value& value, const Error& error) {
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  ChannelErrors errors;
  for (int64_t sample = 0; sample < samples; ++sample) {
    std::vector<float> expected(channels), actual(channels);
    for (int64_t c = 0; c < channels; ++c) {
      expected[c] = value(c, normal(random));
      actual[c] = expected[c] + error(c, normal(random));
    }
    errors.add(Tensor::of({1, channels}, actual), Tensor::of({1, channels}, expected));
  }
  return errors.summary();
}

TEST(ChannelErrors, MeansAreNoSignalButABiasIsAnError) {
  const ChannelSummary found = summary_of(
      4000, 2, [](int64_t, float x) { return 1000 + x; }, [](int64_t, float) { return 0.1F; });
  EXPECT_EQ(found.kind, Kind::kValues);
  EXPECT_NEAR(found.sqnr_db, 20, 0.3);
}

TEST(ChannelErrors, ALargeChannelHidesNoSmallOne) {
  const ChannelSummary found = summary_of(
      4000, 3, [](int64_t c, float x) { return c == 1 ? x : 1000 * x; }, [](int64_t, float x) { return x; });
  EXPECT_GT(found.sqnr_db, 50);
  EXPECT_EQ(found.worst_channel, 1);
  EXPECT_NEAR(found.worst_sqnr_db, 0, 0.5);
}

TEST(ChannelErrors, AFaintFeatureIsMeasuredAgainstTheOthers) {
  const auto value = [](int64_t c, float x) { return c == 5 ? 1e-4F * x : x; };
  EXPECT_NEAR(summary_of(1000, 128, value, [](int64_t, float x) { return 0.01F * x; }).worst_sqnr_db, 30, 1);
  EXPECT_LT(summary_of(1000, 128, value, [](int64_t c, float x) { return c == 9 ? x : 0; }).worst_sqnr_db, 1);
}

TEST(ChannelErrors, AConstantOrAFewValuesKeepTheirMeans) {
  const auto error = [](int64_t, float) { return 0.1F; };
  EXPECT_NEAR(summary_of(
                  100, 1, [](int64_t, float) { return 10.0F; }, error)
                  .sqnr_db,
              40, 0.1);
  EXPECT_FALSE(summary_of(
                   4, 1, [](int64_t, float x) { return x; }, error)
                   .is_centered);
}

TEST(MedianInterval, IsTheSignTests) {
  std::vector<double> values(12);
  std::iota(values.rbegin(), values.rend(), 1);
  const Estimate found = median_of(values);
  EXPECT_EQ(std::tuple(found.low, found.value, found.high), std::tuple(3, 6.5, 10));
  EXPECT_EQ(median_of({1}).high, INFINITY);
}

TEST(SamplesToReach, IsAboutTheLeastThatDoes) {
  for (const PairedCounts& counts : {PairedCounts{30, 0, 0}, {500, 14, 18}, {1000, 20, 20}}) {
    const int64_t needed = samples_to_reach(counts, -0.01).value_or(0);
    const auto low_with = [&](double samples) {
      const double scale = samples / counts.samples;
      return paired_difference({std::llround(samples), std::llround(scale * counts.gained),
                                std::llround(scale * counts.lost)})
          .low;
    };
    EXPECT_GT(low_with(1.02 * needed), -0.01);
    EXPECT_LT(low_with(0.85 * needed), -0.01);
  }
  EXPECT_EQ(samples_to_reach({100, 0, 1}, -0.01), std::nullopt);
}

}  // namespace
}  // namespace edgewise
