#include "evaluation/timing/rounds.h"

#include <algorithm>
#include <numeric>

namespace edgewise {
namespace {

// The sign test's interval then leaves out two outliers on each side.
constexpr int64_t kBlockPasses = 12;
// For each variant: the minimum time in timed runs, and the maximum wall time.
constexpr double kMinSeconds = 0.75, kMaxSeconds = 3;
constexpr int64_t kMinBlocksAtCap = 2;

constexpr double kCheapLoadSeconds = 0.05;

// A fixed schedule's work is divided among a block's passes, as far as its runs go.
int64_t passes_in_block(const TimingOptions& options) {
  const runner::Schedule& schedule = options.schedule;
  if (options.is_adaptive) return kBlockPasses;
  const int64_t passes = std::max(schedule.rounds, kBlockPasses);
  return schedule.min_seconds > 0 ? passes : std::min(passes, schedule.rounds * schedule.min_runs);
}

}  // namespace

RoundScheduler::RoundScheduler(std::vector<TimingGoal> goals, const TimingOptions& options,
                               double shortest_round_seconds)
    : goals_(std::move(goals)),
      options_(options),
      shortest_round_(shortest_round_seconds),
      block_passes_(passes_in_block(options)),
      variants_(goals_.size()),
      medians_(goals_.size()) {
  std::iota(variants_.begin(), variants_.end(), 0);
  begin_pass();
}

std::optional<RoundScheduler::Round> RoundScheduler::next() const {
  if (pending_.empty()) return std::nullopt;
  if (options_.is_adaptive) {
    // A slow link or a load between rounds leaves the device idle, and its governor would lower the clock.
    const double seconds = passes_ == 0 ? 0 : std::min(4 * min_overhead_, 1.0);
    return Round{pending_.back(), load_, 1, std::max(seconds, shortest_round_)};
  }
  const runner::Schedule& schedule = options_.schedule;
  const int64_t runs = schedule.rounds * schedule.min_runs, pass = passes_ % block_passes_;
  return Round{pending_.back(), load_,
               std::max<int64_t>(runs * (pass + 1) / block_passes_ - runs * pass / block_passes_, 1),
               schedule.min_seconds * schedule.rounds / block_passes_};
}

void RoundScheduler::finish(const Outcome& outcome) {
  medians_[pending_.back()].push_back(outcome.median_ms);
  timed_seconds_ += outcome.timed_seconds;
  wall_seconds_ += outcome.wall_seconds;
  load_seconds_ += outcome.load_seconds;
  pass_overhead_ += outcome.wall_seconds - outcome.timed_seconds;
  advance();
}

void RoundScheduler::drop() {
  std::erase(variants_, pending_.back());
  advance();
}

void RoundScheduler::advance() {
  pending_.pop_back();
  if (pending_.empty() && !variants_.empty()) end_pass();
}

void RoundScheduler::begin_pass() {
  pending_ = variants_;
  std::ranges::shuffle(pending_, random_);
  pass_overhead_ = 0;
}

void RoundScheduler::end_pass() {
  min_overhead_ = std::min(min_overhead_, pass_overhead_ / std::ssize(variants_));
  const bool ends_block = ++passes_ % block_passes_ == 0;
  if (ends_block && is_done()) return;
  // A process may be quick or slow for all its life, by where its memory and its threads came to lie. So
  // where loads cost little, each round has its own.
  const double loads = static_cast<double>(load_ + 1) * std::ssize(variants_);
  const bool is_cheap = load_seconds_ < std::max(kCheapLoadSeconds * loads, timed_seconds_ / 4);
  if (is_cheap || (ends_block && passes_ / block_passes_ <= options_.restarts)) ++load_;

  begin_pass();
}

bool RoundScheduler::is_done() const {
  if (passes_ / block_passes_ <= options_.restarts) return false;
  if (!options_.is_adaptive) return true;
  const auto variants = static_cast<double>(variants_.size());
  if (passes_ >= kMinBlocksAtCap * block_passes_ && wall_seconds_ >= kMaxSeconds * variants) return true;
  return timed_seconds_ >= kMinSeconds * variants && is_ranking_settled();
}

bool RoundScheduler::is_ranking_settled() const {
  for (const size_t variant : variants_) {
    const TimingGoal& goal = goals_[variant];
    if (!goal.is_ranked) continue;
    const Estimate ms = median_of(medians_[variant]);
    if (goal.max_latency_ms && ms.low <= *goal.max_latency_ms && ms.high > *goal.max_latency_ms) return false;
    const auto is_undecided = [&](size_t other) {
      return other < variant && goals_[other].is_ranked &&
             !is_settled(paired_speedup(medians_[other], medians_[variant]));
    };
    if (std::ranges::any_of(variants_, is_undecided)) return false;
  }
  return true;
}

}  // namespace edgewise
