#include "evaluation/timing/speed.h"

#include <gmock/gmock.h>

namespace edgewise {
namespace {

TEST(Latency, InterpolatesBetweenRuns) {
  const Latency latency = Latency::of({0.004, 0.001, 0.003, 0.002});
  EXPECT_DOUBLE_EQ(latency.min, 1);
  EXPECT_DOUBLE_EQ(latency.median, 2.5);
  EXPECT_DOUBLE_EQ(latency.p90, 3.7);
  EXPECT_DOUBLE_EQ(Latency::of({0.002}).p99, 2);
}

TEST(Latency, IsNoisyWithALongTail) {
  EXPECT_FALSE(Latency::of({1, 1.1, 1.2}).is_noisy());
  EXPECT_TRUE(Latency::of({1, 1.1, 4}).is_noisy());
}

// Rounds of one run, each with its seconds and its clock.
std::vector<std::string> warnings_after(std::initializer_list<std::pair<double, double>> rounds) {
  runner::Timings timings;
  for (const auto& [seconds, megahertz] : rounds)
    timings.rounds.push_back({1, seconds, {seconds}, {.megahertz = megahertz, .top_megahertz = 2000}});
  const LoadInfo loaded;
  return Speed::of({&loaded, 1}, {&timings, 1}).warnings();
}

TEST(Speed, WarnsOfAFallingOrLowClockAndOfUnlikeRounds) {
  using ::testing::ElementsAre, ::testing::HasSubstr;
  EXPECT_THAT(warnings_after({{1.1, 1000}, {1, 2000}}), ElementsAre());
  EXPECT_THAT(warnings_after({{1, 2000}, {1.4, 1400}}), ElementsAre(HasSubstr("from 2000 to 1400 MHz")));
  EXPECT_THAT(warnings_after({{1, 600}, {1, 600}}), ElementsAre(HasSubstr("governor")));
  EXPECT_THAT(warnings_after({{1, 2000}, {1.4, 2000}}), ElementsAre(HasSubstr("noisy")));
}

}  // namespace
}  // namespace edgewise
