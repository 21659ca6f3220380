#pragma once

#include "backends/backend.h"
#include "measure/feed.h"
#include "metrics/classification.h"

namespace edgewise {

struct Evaluation {
  ClassificationScore score;
  std::vector<SkippedSample> skipped;
  std::vector<std::string> warnings;
  runner::Key scores_hash;  // of every score of every sample
  int64_t resumed = 0;      // samples that an earlier, unfinished run had scored
};

// The number of classes that a model tells apart. Refuses one that is no classifier, or lacks a labelled
// class.
Result<int64_t> check_classifier(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                                 const Dataset& labelled);

// Scores variants of one classifier, which have the same input. The pictures are streamed, so memory grows by
// a few bytes for each.
std::vector<Result<Evaluation>> evaluate_classifiers(const Target& target, std::span<const Artifact> variants,
                                                     const FeedOptions& options);

}  // namespace edgewise
