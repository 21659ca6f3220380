#include "evaluation/timing/speed.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace edgewise {
namespace {

void add_cost(Cost& sum, const Cost& part) {
  sum.ms += part.ms;
  sum.macs = saturating_add(sum.macs, part.macs);
}

}  // namespace

Latency Latency::of(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  const auto percentile = [&](double fraction) {
    const double position = fraction * static_cast<double>(seconds.size() - 1);
    const auto below = static_cast<size_t>(position);
    const size_t above = std::min(below + 1, seconds.size() - 1);
    return 1e3 * std::lerp(seconds[below], seconds[above], position - std::floor(position));
  };
  return {percentile(0), percentile(0.5), percentile(0.9), percentile(0.99)};
}

Profile Profile::of(std::span<const StepInfo> steps, std::span<const double> seconds) {
  Profile profile;
  std::map<std::string, OperatorCost> operators;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    const Cost cost{1e3 * seconds[i], step.macs};
    profile.layers.push_back({step.name, step.op, step.kernel, step.is_chained, cost});
    add_cost(profile.total, cost);
    OperatorCost& sum = operators.try_emplace(step.op, OperatorCost{step.op}).first->second;
    ++sum.layers;
    add_cost(sum.cost, cost);
    if (std::find(sum.kernels.begin(), sum.kernels.end(), step.kernel) == sum.kernels.end()) {
      sum.kernels.push_back(step.kernel);
    }
  }
  for (const auto& entry : operators) profile.operators.push_back(entry.second);
  std::sort(profile.operators.begin(), profile.operators.end(),
            [](const OperatorCost& a, const OperatorCost& b) { return a.cost.ms > b.cost.ms; });
  return profile;
}

Speed Speed::of(std::span<const LoadInfo> loads, std::span<const runner::Timings> timings) {
  Speed speed{.before = timings[0].before};
  std::vector<double> run_seconds;
  double seconds = 0;
  for (size_t start = 0; start < loads.size(); ++start) {
    speed.starts.push_back({1e3 * loads[start].seconds, 1e3 * timings[start].first_run_seconds,
                            loads[start].report, loads[start].backend});
    speed.peak_rss_bytes = std::max(speed.peak_rss_bytes, timings[start].peak_rss_bytes);
    for (const runner::Round& round : timings[start].rounds) {
      speed.rounds.push_back(
          {static_cast<int64_t>(start), round.runs, Latency::of(round.run_seconds).median, round.after});
      speed.runs = saturating_add(speed.runs, round.runs);
      seconds += round.seconds;
      run_seconds.insert(run_seconds.end(), round.run_seconds.begin(), round.run_seconds.end());
    }
  }
  speed.latency = Latency::of(std::move(run_seconds));
  speed.runs_per_second = seconds > 0 ? static_cast<double>(speed.runs) / seconds : 0;
  if (const std::vector<double>& steps = timings.back().step_seconds; !steps.empty())
    speed.profile = Profile::of(loads.back().steps, steps);
  return speed;
}

std::vector<double> Speed::round_medians() const {
  std::vector<double> medians(rounds.size());
  std::ranges::transform(rounds, medians.begin(), &RoundCost::median_ms);
  return medians;
}

std::optional<Estimate> Speed::speedup() const {
  if (baseline_rounds.empty()) return saved_speedup;
  const std::vector<double> own = round_medians();
  return own == baseline_rounds ? Estimate{1, 1, 1} : paired_speedup(baseline_rounds, own);
}

Estimate Speed::speedup_over(const Speed& other) const {
  if (baseline_rounds == other.baseline_rounds && rounds.size() == other.rounds.size())
    return paired_speedup(other.round_medians(), round_medians());
  const std::optional<Estimate> ours = speedup(), theirs = other.speedup();
  return ours && theirs ? independent_ratio(*ours, *theirs)
                        : independent_ratio(other.median_interval(), median_interval());
}

std::vector<size_t> tied_for_fastest(std::span<const Speed* const> speeds) {
  const Speed* fastest = speeds[0];
  for (const Speed* speed : speeds) {
    if (speed->speedup_over(*fastest).value > 1) fastest = speed;
  }
  std::vector<size_t> tied;
  for (size_t i = 0; i < speeds.size(); ++i) {
    if (!is_faster(fastest->speedup_over(*speeds[i]))) tied.push_back(i);
  }
  return tied;
}

std::optional<Speed::Range> Speed::range_of(std::optional<double> runner::SensorReading::*part) const {
  std::vector<double> values;
  if (before.*part) values.push_back(*(before.*part));
  for (const RoundCost& round : rounds) {
    if (round.after.*part) values.push_back(*(round.after.*part));
  }
  if (values.empty()) return std::nullopt;
  return Range{values.front(), values.back(), std::ranges::min(values), std::ranges::max(values)};
}

// A governor may still be raising the clock at first, so only a fall counts.
std::optional<std::string> Speed::throttling() const {
  constexpr double kFallenClock = 0.9;
  double highest = before.megahertz.value_or(0);
  bool is_throttled = before.is_throttled;
  for (const RoundCost& round : rounds) {
    const double clock = round.after.megahertz.value_or(highest);
    if (clock < kFallenClock * highest)
      return fmt::format("its clock fell from {:.0f} to {:.0f} MHz", highest, clock);
    highest = std::max(highest, clock);
    is_throttled |= round.after.is_throttled;
  }
  return is_throttled ? std::optional("the system held its clock down to cool it") : std::nullopt;
}

bool Speed::is_noisy() const {
  constexpr double kMaxRoundSpread = 1.25;
  // Among many short rounds a few are always disturbed, so a tenth at each end is left out.
  std::vector<double> medians = round_medians();
  std::ranges::sort(medians);
  const size_t outliers = medians.size() / 10;
  return latency.is_noisy() ||
         (medians[medians.size() - 1 - outliers] > kMaxRoundSpread * medians[outliers] && !throttling());
}

std::vector<std::string> Speed::warnings() const {
  constexpr double kHeldClock = 0.6;
  std::vector<std::string> found;
  const std::optional<Range> clock = range_of(&runner::SensorReading::megahertz),
                             top = range_of(&runner::SensorReading::top_megahertz);
  if (const std::optional<std::string> evidence = throttling()) {
    found.push_back(
        fmt::format("the device throttled: {}; cool it, unless that is how it will be used", *evidence));
  } else if (clock && top && clock->max < kHeldClock * top->max) {
    found.push_back(
        fmt::format("the clock stayed at {:.0f} of {:.0f} MHz; check the governor and the power mode",
                    clock->max, top->max));
  }
  if (is_noisy()) found.emplace_back("the timings are noisy; stop other work on the device");
  found.insert(found.end(), starts[0].backend.warnings.begin(), starts[0].backend.warnings.end());
  return found;
}

}  // namespace edgewise
