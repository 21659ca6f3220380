#pragma once

#include "backends/backend.h"
#include "measure/pictures.h"
#include "metrics/classification.h"

namespace edgewise {

struct Evaluation {
  ClassificationScore score;
  std::vector<SkippedSample> skipped;
  std::vector<std::string> warnings;
};

// The number of classes that a model tells apart. Refuses one that is no classifier, or lacks a labelled
// class.
Result<int64_t> check_classifier(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                                 const Dataset& labelled);

// Scores a classifier. The pictures are streamed, so memory grows by a few bytes for each.
Result<Evaluation> evaluate_classifier(const Target& target, const Artifact& artifact,
                                       const Dataset& labelled, const Preprocess& preprocess,
                                       const Progress& progress);

}  // namespace edgewise
