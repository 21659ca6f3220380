#pragma once

#include "evaluation/data/coco.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

struct BoxPredictions final : DecodedPredictions {
  std::vector<Detection> detections;
  // What COCO's results format calls each image, as a JSON value, and each category.
  std::vector<std::string> image_ids;
  std::vector<int64_t> category_ids;

  // The mAP, with the reference's confident detections as the ground truth.
  Metric agreement_with(const DecodedPredictions& reference) const override;
  std::vector<ChangedSample> changes_from(const DecodedPredictions& baseline,
                                          const GroundTruth& ground_truth) const override;
  void fields(Serializer& visit) override;
};

}  // namespace edgewise
