#include "metrics/classification.h"

#include <algorithm>
#include <cmath>

namespace edgewise {
namespace {

int64_t rank_of(std::span<const float> scores, int64_t label) {
  const float own = scores[label];
  if (std::isnan(own)) return ClassificationScore::kUnranked;
  // The comparisons are negated so that a NaN counts as ahead.
  int64_t ahead = 0;
  for (const float score : scores.first(label)) ahead += !(score < own);
  for (const float score : scores.subspan(label + 1)) ahead += !(score <= own);
  return ahead;
}

}  // namespace

Result<void> ClassificationScore::add(int64_t sample, std::span<const float> scores, int64_t label) {
  assert(outcomes_.empty() || outcomes_.back().sample < sample);
  if (label < 0 || label >= std::ssize(scores)) {
    return invalid("label {} is beyond the model's {} classes", label, scores.size())
        .hint("labels count from 0; check that the data belongs to this model");
  }
  outcomes_.push_back({sample, rank_of(scores, label)});
  return {};
}

Estimate ClassificationScore::top(int64_t k) const {
  const auto is_right = [k](const Outcome& outcome) { return outcome.rank < k; };
  return proportion(std::count_if(outcomes_.begin(), outcomes_.end(), is_right), samples());
}

Estimate ClassificationScore::change_from(const ClassificationScore& baseline, int64_t k) const {
  PairedCounts counts;
  auto before = baseline.outcomes_.begin();
  const auto end = baseline.outcomes_.end();
  for (const Outcome& now : outcomes_) {
    while (before != end && before->sample < now.sample) ++before;
    if (before == end || before->sample != now.sample) continue;
    ++counts.samples;
    counts.gained += now.rank < k && before->rank >= k;
    counts.lost += now.rank >= k && before->rank < k;
  }
  return paired_difference(counts);
}

}  // namespace edgewise
