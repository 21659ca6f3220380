#pragma once

#include <functional>
#include <span>

#include "base/error.h"
#include "evaluation/metrics/metric.h"

namespace edgewise {

// Calls `visit` with each scored sample's number and its score for every class. It can be run several times,
// so the scores need never be in memory together.
using ScoreVisitor = std::function<void(int64_t sample, std::span<const float> scores)>;
using ScoreStream = std::function<Result<void>(const ScoreVisitor& visit)>;

inline constexpr int32_t kUnscored = -2, kNoAnswer = -1;

// The class with the highest score, and the lowest of those that tie. A NaN among them gives kNoAnswer.
int32_t answer_of(std::span<const float> scores);

// How many classes come before the label. A NaN comes before every number, and is itself in no top k.
int64_t rank_of(std::span<const float> scores, int32_t label);

// `labels` has one below `classes` for every sample of the set. The classes' names are left empty.
Result<MetricSet> score_classifier(const ScoreStream& stream, std::span<const int32_t> labels,
                                   int64_t classes);

// The share of samples with the same answer in both.
Metric agreement_of(std::span<const int32_t> answers, std::span<const int32_t> reference);

}  // namespace edgewise
