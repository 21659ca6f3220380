#include "evaluation/metrics/intervals.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace edgewise {
namespace {

constexpr double kZ = 1.959963984540054;  // the normal distribution's 97.5% point

// Whether the score test lets the true difference be `difference`.
bool is_plausible(double difference, double samples, double gained, double lost) {
  // The likeliest chance of a lost sample, given that difference, is the larger root of a quadratic.
  const double a = 2 * samples;
  const double b = (2 * samples - gained + lost) * difference - gained - lost;
  const double c = -lost * difference * (1 - difference);
  const double chance_lost = (std::sqrt(std::max(b * b - 4 * a * c, 0.0)) - b) / (2 * a);
  const double variance = samples * (2 * chance_lost + difference * (1 - difference));
  const double gap = gained - lost - samples * difference;
  return gap * gap <= kZ * kZ * variance;
}

// The last plausible difference on the way from `inside` to `outside`.
double plausible_limit(const PairedCounts& counts, double inside, double outside) {
  for (int step = 0; step < 60; ++step) {
    const double middle = (inside + outside) / 2;
    (is_plausible(middle, counts.samples, counts.gained, counts.lost) ? inside : outside) = middle;
  }
  return inside;
}

// Student's 97.5% point: from a table, and then by Fisher's expansion, which is within 0.3%.
double students_t(int64_t freedom) {
  constexpr double kFirst[] = {12.706, 4.303, 3.182, 2.776, 2.571};
  if (freedom <= std::ssize(kFirst)) return kFirst[freedom - 1];
  const double z2 = kZ * kZ, f = freedom;
  return kZ * (1 + (z2 + 1) / (4 * f) + (5 * z2 * z2 + 16 * z2 + 3) / (96 * f * f));
}

constexpr int64_t kMaxGroups = 50;

double squared_deviations(std::span<const double> values) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
  double squares = 0;
  for (const double x : values) squares += (x - mean) * (x - mean);
  return squares;
}

// How many of `count` sorted values lie below the sign test's interval, or -1 where even the extremes are too
// narrow.
int64_t values_below_interval(int64_t count) {
  int64_t below = -1;
  double log_chance = -std::log(2.0) * count;  // that exactly below + 1 values are under the true median
  for (double tail = std::exp(log_chance); tail <= 0.025; tail += std::exp(log_chance)) {
    ++below;
    log_chance += std::log(static_cast<double>(count - below) / (below + 1));
  }
  return below;
}

void bound_fields(RecordVisitor& visit, double& low, double& high) {
  visit("low", low);
  visit("high", high);
  if (visit.reads_json() && std::isnan(low)) low = -INFINITY;
  if (visit.reads_json() && std::isnan(high)) high = INFINITY;
}

constexpr double kMaxSamples = 1e9;

// Upwards, to two significant digits, since it is only an estimate.
int64_t rounded_count(double count) {
  const double unit = std::max(std::pow(10, std::floor(std::log10(count)) - 1), 1.0);
  return std::llround(std::ceil(count / unit) * unit);
}

}  // namespace

void Interval::fields(RecordVisitor& visit) { bound_fields(visit, low, high); }

void Estimate::fields(RecordVisitor& visit) {
  visit("value", value);
  bound_fields(visit, low, high);
}

void Change::fields(RecordVisitor& visit) {
  Estimate::fields(visit);
  visit.derived("resolved", is_resolved());
}

Estimate proportion(int64_t successes, int64_t samples) {
  if (samples == 0) return {0, 0, 1};
  const double value = static_cast<double>(successes) / samples;
  const double centre = (successes + kZ * kZ / 2) / (samples + kZ * kZ);
  const double radius = kZ * std::sqrt(successes * (1 - value) + kZ * kZ / 4) / (samples + kZ * kZ);
  return {value, successes == 0 ? 0 : centre - radius, successes == samples ? 1 : centre + radius};
}

// Tango's score interval (Statistics in Medicine 17, 1998). A variant and its float model disagree on few
// samples, often none, where the common Wald interval is too narrow or has no width at all.
Estimate paired_difference(const PairedCounts& counts) {
  if (counts.samples == 0) return {0, -1, 1};
  const double value = static_cast<double>(counts.gained - counts.lost) / counts.samples;
  return {value, plausible_limit(counts, value, -1), plausible_limit(counts, value, 1)};
}

std::optional<int64_t> samples_to_reach(const PairedCounts& counts, double bound) {
  if (counts.samples == 0 || counts.gained - counts.lost <= bound * counts.samples) return std::nullopt;
  for (double scale = 1; scale * counts.samples < kMaxSamples; scale *= 1.02) {
    if (!is_plausible(bound, scale * counts.samples, scale * counts.gained, scale * counts.lost))
      return rounded_count(scale * counts.samples);
  }
  return std::nullopt;
}

std::optional<int64_t> samples_to_reach(const Estimate& estimate, int64_t samples, double bound) {
  const double needed = samples * std::pow((estimate.value - estimate.low) / (estimate.value - bound), 2);
  if (!(estimate.value > bound && needed < kMaxSamples)) return std::nullopt;
  return rounded_count(std::max<double>(needed, samples));
}

Estimate median_of(std::vector<double> values) {
  std::ranges::sort(values);
  const int64_t count = std::ssize(values), below = values_below_interval(count);
  const double median = std::midpoint(values[(count - 1) / 2], values[count / 2]);
  if (below >= 0) return {median, values[below], values[count - 1 - below]};
  const double radius =
      count == 1 ? INFINITY
                 : students_t(count - 1) * std::sqrt(squared_deviations(values) / (count - 1) / count);
  return {median, median - radius, median + radius};
}

// The samples are shuffled, since a dataset's order often follows its classes.
JackknifeGroups::JackknifeGroups(int64_t samples)
    : count(static_cast<int>(std::min(samples, kMaxGroups))), of_sample(samples) {
  std::mt19937_64 random(0);
  for (int64_t i = 0; i < samples; ++i) {
    of_sample[i] = i % count;
    std::swap(of_sample[i], of_sample[random() % (i + 1)]);
  }
}

Estimate jackknife(double value, std::span<const double> values, double min, double max) {
  const int64_t count = std::ssize(values);
  const double squares = squared_deviations(values);
  if (count < 2 || std::isnan(squares)) return {value, min, max};
  const double radius = students_t(count - 1) * std::sqrt(squares * (count - 1) / count);
  return {value, std::max(value - radius, min), std::min(value + radius, max)};
}

}  // namespace edgewise
