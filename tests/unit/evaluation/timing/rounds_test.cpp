#include "evaluation/timing/rounds.h"

#include <gmock/gmock.h>

#include <numbers>

namespace edgewise {
namespace {

using ::testing::ElementsAre;

// A device whose runs take `ms` times slowdown(seconds so far), with seeded jitter, and a bias for each load.
struct Simulation {
  std::vector<double> ms;
  std::function<double(double)> slowdown = [](double) { return 1.0; };
  double jitter = 0.01, load_bias = 0, load_seconds = 0.002;
  TimingOptions plan;
  std::vector<TimingGoal> goals = std::vector<TimingGoal>(ms.size());
  double clock = 0;

  std::vector<Speed> run(unsigned seed = 0) {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    std::vector<runner::Timings> timings(ms.size());
    std::vector<std::pair<int64_t, double>> loads(ms.size(), {-1, 1});
    RoundScheduler scheduler(goals, plan, 0.025);
    while (const std::optional<RoundScheduler::Round> wanted = scheduler.next()) {
      const double start = clock;
      std::pair<int64_t, double>& load = loads[wanted->variant];
      if (load.first != wanted->load) {
        load = {wanted->load, std::exp(load_bias * normal(random))};
        clock += load_seconds;
      }
      const double loading = clock - start;
      runner::Round& round = timings[wanted->variant].rounds.emplace_back();
      for (; round.runs < wanted->min_runs || round.seconds < wanted->min_seconds; ++round.runs) {
        const double seconds =
            ms[wanted->variant] / 1e3 * load.second * slowdown(clock) * std::exp(jitter * normal(random));
        round.run_seconds.push_back(seconds);
        round.seconds += seconds;
        clock += seconds;
      }
      scheduler.finish({Latency::of(round.run_seconds).median, round.seconds, loading, clock - start});
    }
    std::vector<Speed> speeds;
    const LoadInfo loaded;
    for (const runner::Timings& own : timings) {
      speeds.push_back(Speed::of({&loaded, 1}, {&own, 1}));
      speeds.back().baseline_rounds = speeds[0].round_medians();
    }
    return speeds;
  }
};

std::vector<size_t> fastest_of(const std::vector<Speed>& speeds) {
  std::vector<const Speed*> all(speeds.size());
  std::ranges::transform(speeds, all.begin(), [](const Speed& speed) { return &speed; });
  return tied_for_fastest(all);
}

Estimate speedup_of(const Speed& speed) { return speed.speedup().value_or(Estimate{}); }

TEST(InterleavedRounds, DriftAndBurstsFallOnAllAlike) {
  const std::function<double(double)> drifts[] = {
      [](double t) { return 1 + 0.3 * t; },                                           // heat
      [](double t) { return t < 1 ? 1.6 : 1; },                                       // a busy start
      [](double t) { return std::fmod(t, 0.7) < 0.3 ? 3 : 1; },                       // bursts
      [](double t) { return 1.5 + 0.5 * std::sin(2 * std::numbers::pi * t / 0.9); },  // a governor that hunts
  };
  for (const auto& drift : drifts) {
    for (unsigned seed = 0; seed < 3; ++seed) {
      const std::vector<Speed> speeds = Simulation{.ms = {4, 4, 2.6, 2}, .slowdown = drift}.run(seed);
      EXPECT_THAT(fastest_of(speeds), ElementsAre(3));
      EXPECT_NEAR(speedup_of(speeds[1]).value, 1, 0.1);
      EXPECT_NEAR(speedup_of(speeds[3]).value, 2, 0.2);
    }
  }
}

TEST(InterleavedRounds, TheIntervalHoldsTheTrueRatio) {
  int held = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Estimate found = speedup_of(
        Simulation{.ms = {30, 20}, .slowdown = [](double t) { return 1 + 0.05 * t; }, .jitter = 0.1}.run(
            seed)[1]);
    held += found.low <= 1.5 && 1.5 <= found.high;
    EXPECT_LT(found.high / found.low, 1.35);
  }
  EXPECT_GE(held, 185);
}

TEST(InterleavedRounds, EqualVariantsTieThoughEachLoadHasItsOwnSpeed) {
  int ties = 0;
  for (unsigned seed = 0; seed < 40; ++seed)
    ties += fastest_of(Simulation{.ms = {5, 5}, .load_bias = 0.1}.run(seed)).size() == 2;
  EXPECT_GE(ties, 38);
}

TEST(InterleavedRounds, StopOnceTheRankingIsSettledOrAtTheCap) {
  Simulation clear{.ms = {4, 2}}, unclear{.ms = {25, 24.3}, .jitter = 0.3}, beaten = unclear,
                                                                            near_budget = unclear;
  beaten.goals[1].is_ranked = false;
  near_budget.goals = {{.max_latency_ms = 25.2}, {.is_ranked = false}};
  for (Simulation* simulation : {&clear, &unclear, &beaten, &near_budget}) simulation->run();
  EXPECT_NEAR(clear.clock, 2, 0.5);
  EXPECT_NEAR(beaten.clock, 2, 0.5);
  EXPECT_NEAR(unclear.clock, 6.5, 0.5);
  EXPECT_GT(near_budget.clock, beaten.clock);
}

TEST(InterleavedRounds, AFixedScheduleKeepsItsCountOfRuns) {
  for (const int64_t runs : {1, 7, 100}) {
    const TimingOptions plan{
        {.rounds = 2, .min_runs = runs, .min_seconds = 0}, /*restarts=*/2, /*is_adaptive=*/false};
    for (const Speed& speed : Simulation{.ms = {1, 2}, .plan = plan}.run()) EXPECT_EQ(speed.runs, 6 * runs);
  }
}

TEST(InterleavedRounds, SlowLoadsAreNotRepeatedUnasked) {
  Simulation simulation{.ms = {4, 2}, .load_seconds = 10};
  simulation.run();
  EXPECT_LT(simulation.clock, 2 * 10 + 2 * 12 * 1.1 + 1);
}

TEST(InterleavedRounds, AVariantThatFailsGetsNoMoreRounds) {
  RoundScheduler scheduler(std::vector<TimingGoal>(3), {}, 0.025);
  int rounds[3] = {};
  while (const std::optional<RoundScheduler::Round> round = scheduler.next()) {
    if (++rounds[round->variant] == 5 && round->variant == 1) {
      scheduler.drop();
    } else {
      scheduler.finish({1.0 + round->variant, 0.025, 0, 0.025});
    }
  }
  EXPECT_THAT(rounds, ElementsAre(36, 5, 36));
}

}  // namespace
}  // namespace edgewise
