#include "evaluation/tasks/evaluation.h"

#include <algorithm>

#include "evaluation/metrics/classification.h"
#include "evaluation/metrics/detection.h"

namespace edgewise {

void Evaluation::score_against(const Evaluation& reference) {
  if (!card.figures.empty()) return;
  card.figures = {
      boxes ? agreement_of(boxes->detections, reference.boxes->detections, std::ssize(boxes->image_ids))
            : agreement_of(answers, reference.answers)};
}

std::vector<Change> changes_between(const Evaluation& baseline, const Evaluation& variant) {
  std::vector<Change> changes;
  for (const Metric& figure : variant.card.figures) {
    const auto before = std::ranges::find(baseline.card.figures, figure.key, &Metric::key);
    const std::optional<Estimate> change =
        before == baseline.card.figures.end() ? std::nullopt : figure.change_from(*before);
    if (change)
      changes.push_back({figure.key, baseline.scores_hash == variant.scores_hash ? Estimate{} : *change});
  }
  return changes;
}

}  // namespace edgewise
