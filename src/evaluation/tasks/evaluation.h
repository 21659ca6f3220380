// What scoring finds.
#pragma once

#include "base/hash.h"
#include "evaluation/data/batch.h"
#include "evaluation/data/coco.h"
#include "evaluation/metrics/metric.h"
#include "evaluation/tasks/class_mapping.h"

namespace edgewise {

// A detector's boxes, with what COCO's results call their images and categories.
struct DetectorOutput {
  std::vector<Detection> detections;
  std::vector<ImageId> image_ids;
  std::vector<int64_t> category_ids;
};

struct Evaluation {
  int64_t samples = 0;
  std::vector<SkippedSample> skipped;
  // Without labels it is empty, or holds the agreement with a reference.
  MetricSet card;
  ClassMapping mapping;  // as it was used
  bool is_near_chance = false;
  std::vector<std::string> warnings;

  std::vector<int32_t> answers;  // a classifier's, for each sample of the set
  MappedLabels labels;           // what they should have been, if that is known
  std::optional<DetectorOutput> boxes;
  Hash scores_hash;     // of every score of every sample
  int64_t resumed = 0;  // samples that an earlier, unfinished run had scored

  const Metric& headline() const { return card.figures.front(); }
  // Where there were no labels, makes the reference's answers the truth.
  void score_against(const Evaluation& reference);
};

struct Change {
  std::string key;
  Estimate estimate;
};

// Each headline figure minus the baseline's, where the data defines it. Scores with the same bits differ by
// exactly 0.
std::vector<Change> changes_between(const Evaluation& baseline, const Evaluation& variant);

}  // namespace edgewise
