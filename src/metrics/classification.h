#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/error.h"
#include "metrics/intervals.h"

namespace edgewise {

// A classifier's results, sample by sample, so that two runs can be paired.
class ClassificationScore {
 public:
  // The rank of a label whose score is NaN. It is outside every top k.
  static constexpr int64_t kUnranked = std::numeric_limits<int32_t>::max();

  struct Outcome {
    int64_t sample;  // its index in the data set
    int64_t rank;    // how many classes came before the label: 0 is a right answer
  };

  ClassificationScore() = default;
  // Restores a score from its outcomes().
  explicit ClassificationScore(std::vector<Outcome> outcomes) : outcomes_(std::move(outcomes)) {}

  // Takes one score for each class. Samples come in ascending order. Ties go to the lower class index, and a
  // NaN comes before every number, as in NumPy's argmax. A label beyond the classes is an error.
  Result<void> add(int64_t sample, std::span<const float> scores, int64_t label);

  int64_t samples() const { return std::ssize(outcomes_); }
  std::span<const Outcome> outcomes() const { return outcomes_; }

  // The fraction of samples whose label is among the first k classes.
  Estimate top(int64_t k) const;
  // top(k) minus the baseline's, over the samples that both scored.
  Estimate change_from(const ClassificationScore& baseline, int64_t k) const;

 private:
  std::vector<Outcome> outcomes_;
};

}  // namespace edgewise
