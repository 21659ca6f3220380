// Decides which variant is timed next, and when to stop. It does no timing itself.
//
// In a pass, each variant runs one short round, in a shuffled order, so that drift and heat fall on all
// alike. Passes come in blocks, and the ranking is looked at after each.
#pragma once

#include <random>

#include "evaluation/timing/benchmark.h"

namespace edgewise {

// What the timing of one variant has to settle.
struct TimingGoal {
  bool is_ranked = true;  // false for a variant that already misses another budget
  std::optional<double> max_latency_ms;
};

class RoundScheduler {
 public:
  struct Round {
    size_t variant;
    int64_t load;  // when this grows, the engines are to be loaded afresh
    int64_t min_runs;
    double min_seconds;
  };
  struct Outcome {
    double median_ms;
    double timed_seconds, load_seconds, wall_seconds;  // the last includes the others
  };

  RoundScheduler(std::vector<TimingGoal> goals, const TimingOptions& options, double shortest_round_seconds);

  // The same round until finish() or drop(), and empty at the end.
  std::optional<Round> next() const;
  void finish(const Outcome& outcome);
  // The next round's variant has failed, and gets no more.
  void drop();

 private:
  void advance();
  void begin_pass();
  void end_pass();
  bool is_done() const;
  bool is_ranking_settled() const;

  std::vector<TimingGoal> goals_;
  TimingOptions options_;
  double shortest_round_, min_overhead_ = INFINITY;
  int64_t block_passes_;
  std::vector<size_t> variants_, pending_;  // those that have not failed; those left in this pass
  std::vector<std::vector<double>> medians_;
  int64_t passes_ = 0, load_ = 0;
  // Sums over all variants.
  double timed_seconds_ = 0, wall_seconds_ = 0, load_seconds_ = 0, pass_overhead_ = 0;
  std::mt19937 random_;
};

}  // namespace edgewise
