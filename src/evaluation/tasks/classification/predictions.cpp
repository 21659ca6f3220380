#include "evaluation/tasks/classification/predictions.h"

#include "evaluation/tasks/classification/metrics.h"

namespace edgewise {

Metric ClassPredictions::agreement_with(const DecodedPredictions& reference) const {
  const std::vector<int32_t>& expected = static_cast<const ClassPredictions&>(reference).classes;
  std::string hits(classes.size(), Metric::kSkipped);
  for (size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] == kUnscored || expected[i] == kUnscored) continue;
    hits[i] = classes[i] == expected[i] && classes[i] != kNanScores ? Metric::kHit : Metric::kMiss;
  }
  return Metric::of_hits(agreement_metric(), std::move(hits));
}

std::vector<ChangedSample> ClassPredictions::changes_from(const DecodedPredictions& baseline,
                                                          const GroundTruth& /*ground_truth*/) const {
  const auto name = [&](int32_t index) {
    return index == kNanScores ? "NaN" : class_name(index, ground_truth.names);
  };
  std::vector<ChangedSample> changed;
  for (int64_t i = 0; i < std::ssize(classes); ++i) {
    const int32_t before = static_cast<const ClassPredictions&>(baseline).classes[i], after = classes[i];
    const int32_t label = ground_truth.labels.empty() ? kUnscored : ground_truth.labels[i];
    if (before == after || before == kUnscored || after == kUnscored) continue;
    changed.push_back({.index = i,
                       .effect = before == label  ? "lost"
                                 : after == label ? "gained"
                                                  : "changed",
                       .label = label == kUnscored ? "" : name(label),
                       .before = name(before),
                       .after = name(after)});
  }
  std::ranges::stable_sort(changed, std::greater(), &ChangedSample::effect);  // lost, gained, changed
  return changed;
}

}  // namespace edgewise
