#include "compiler/quant/sensitivity.h"

#include <algorithm>
#include <map>

namespace edgewise {
namespace {

class PartFinder {
 public:
  explicit PartFinder(const SensitivityProblem& problem) : problem_(problem) {}

  // The parts with at least this much noise, and their noise. Bisection spares a run for each of the others.
  Result<void> find(size_t first, size_t end, double threshold, const std::vector<bool>& raised,
                    std::vector<std::pair<size_t, double>>& found) {
    if (std::all_of(raised.begin() + static_cast<int64_t>(first), raised.begin() + static_cast<int64_t>(end),
                    std::identity()))
      return {};
    const auto [known, is_new] = noises_.try_emplace({first, end}, INFINITY);
    // A wide span nearly always passes, so it is not worth a run.
    constexpr size_t kWidestMeasured = 8;
    if (is_new && end - first <= kWidestMeasured) known->second = EW_TRY(problem_.noise_of(first, end));
    if (known->second < threshold) return {};
    if (end - first == 1) {
      found.emplace_back(first, known->second);
      return {};
    }
    EW_TRY(find(first, (first + end) / 2, threshold, raised, found));
    return find((first + end) / 2, end, threshold, raised, found);
  }

 private:
  const SensitivityProblem& problem_;
  std::map<std::pair<size_t, size_t>, double> noises_;
};

// Some parts do harm only together, as when the real and imaginary parts of a quiet band both round to zero.
// That is typical of a front end, so the first few parts are tried as a whole.
Result<RaisedParts> with_front_end(const SensitivityProblem& problem, const SensitivityPolicy& policy,
                                   RaisedParts best) {
  constexpr size_t kMaxParts = 8;
  constexpr double kMaxLeft = 0.1;
  if (best.noise <= noise_at(policy.ruined_sqnr)) return best;
  std::vector<bool> more = best.is_raised;
  for (size_t part = 0; part < std::min(kMaxParts, more.size()); ++part) {
    if (best.noise <= kMaxLeft * noise_at(policy.good_sqnr)) break;
    if (more[part] || std::ranges::count(more, false) == 1) continue;
    more[part] = true;
    const double noise = EW_TRY(problem.noise_without(more));
    if (noise <= kMaxLeft * best.noise) best = {more, noise};
  }
  return best;
}

// A part can be blamed for error that raising another removes too. The costly ones are tried without.
Result<RaisedParts> without_needless(const SensitivityProblem& problem, const SensitivityPolicy& policy,
                                     RaisedParts best) {
  constexpr double kMinCost = 0.05, kMargin = 0.25;
  const double max_noise = kMargin * noise_at(policy.good_sqnr);
  for (size_t part = best.is_raised.size(); part-- > 0 && best.noise <= max_noise;) {
    if (!best.is_raised[part] || problem.costs[part] < kMinCost) continue;
    std::vector<bool> fewer = best.is_raised;
    fewer[part] = false;
    const double noise = EW_TRY(problem.noise_without(fewer));
    if (noise <= max_noise) best = {fewer, noise};
  }
  return best;
}

}  // namespace

Result<RaisedParts> find_parts_to_raise(const SensitivityProblem& problem, const SensitivityPolicy& policy,
                                        double noise) {
  // A part counts only with this share of the noise, and a round only if it leaves at most that much.
  constexpr double kMinShare = 0.06, kMaxLeft = 0.8, kSmallestCost = 0.005;
  constexpr int kMaxRounds = 4;
  PartFinder finder(problem);
  std::vector<bool> raised(problem.costs.size());
  double spent = 0;
  for (int round = 0; round < kMaxRounds && noise > noise_at(policy.good_sqnr); ++round) {
    std::vector<std::pair<size_t, double>> parts;
    // A ruined output's noise no longer grows with its causes.
    EW_TRY(finder.find(0, raised.size(), kMinShare * std::min(noise, 1.0), raised, parts));
    std::ranges::stable_sort(parts, std::greater(), [&](const auto& part) {
      return part.second / (problem.costs[part.first] + kSmallestCost);
    });

    // Several parts can each cause the same error, so one that alone spoils the output is raised in any case.
    std::vector<bool> more = raised;
    double left = noise;
    for (const auto& [part, own] : parts) {
      const double worst = std::max(left, own), cost = problem.costs[part];
      const bool is_worth_it = worst > noise_at(policy.ruined_sqnr) ||
                               (worst > noise_at(policy.good_sqnr) && spent + cost <= policy.max_cost);
      if (!is_worth_it || std::ranges::count(more, false) == 1) continue;
      more[part] = true;
      spent += cost;
      left -= own;
    }
    if (more == raised) break;
    const double after = EW_TRY(problem.noise_without(more));
    if (after > kMaxLeft * noise) break;
    std::tie(raised, noise) = std::pair(more, after);
  }
  return without_needless(problem, policy, EW_TRY(with_front_end(problem, policy, {raised, noise})));
}

}  // namespace edgewise
