// Top-k accuracy, and scikit-learn's precision, recall, F1 and one-against-rest average precision.
#pragma once

#include <functional>

#include "evaluation/tasks/evaluation.h"

namespace edgewise {

// Calls `visit` with each scored sample's index and its score for every class. A stream can be run several
// times, so the scores need never be in memory together.
using ScoreVisitor = std::function<void(int64_t sample, std::span<const float> scores)>;
using ScoreStream = std::function<Result<void>(const ScoreVisitor& visit)>;

// In place of a predicted class: the sample was skipped, or its scores hold a NaN.
inline constexpr int32_t kUnscored = -2, kNanScores = -1;

// The argmax. A tie goes to the lowest index.
int32_t predicted_class(std::span<const float> scores);

// How many classes rank above the label. A NaN ranks above every number, and is itself in no top k.
int64_t rank_of(std::span<const float> scores, int32_t label);

// Fills the metrics, the classes and the confusions, without names. `labels` covers the whole dataset, and
// each is below `classes`.
Result<Evaluation> score_classifier(const ScoreStream& stream, std::span<const int32_t> labels,
                                    int64_t classes);

}  // namespace edgewise
