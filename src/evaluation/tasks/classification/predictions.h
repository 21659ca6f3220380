#pragma once

#include "evaluation/tasks/classification/labels.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

struct ClassPredictions final : DecodedPredictions {
  std::vector<int32_t> classes;  // for each sample: see predicted_class()
  MappedLabels ground_truth;     // empty without labels

  // The share of samples with the same predicted class.
  Metric agreement_with(const DecodedPredictions& reference) const override;
  std::vector<ChangedSample> changes_from(const DecodedPredictions& baseline,
                                          const GroundTruth& /*ground_truth*/) const override;
  void fields(Serializer& visit) override { visit(classes, ground_truth.labels, ground_truth.names); }
};

}  // namespace edgewise
