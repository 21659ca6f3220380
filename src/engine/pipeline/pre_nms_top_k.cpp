#include "engine/pipeline/pre_nms_top_k.h"

#include <algorithm>

namespace edgewise {
namespace {

bool lies_inside(const Columns& columns, int64_t rows, const std::vector<Port>& outputs, int64_t batch) {
  if (columns.output < 0 || columns.output >= std::ssize(outputs)) return false;
  if (std::min({columns.count - 1, columns.first, columns.row_step, columns.step}) < 0) return false;
  const int64_t last = saturating_add(saturating_multiply(rows - 1, columns.row_step),
                                      saturating_multiply(columns.count - 1, columns.step));
  return saturating_add(columns.first, last) < outputs[columns.output].type.elements() / batch;
}

// The best candidates so far, in memory that does not depend on how many are added.
class TopCandidates {
 public:
  TopCandidates(int64_t capacity, float threshold) : capacity_(capacity), cutoff_(threshold) {}

  float cutoff() const { return cutoff_; }

  void add(const Candidate& candidate) {
    list_.push_back(candidate);
    if (std::ssize(list_) == 2 * capacity_) cutoff_ = trimmed().back().score();
  }

  const std::vector<Candidate>& trimmed() {
    std::stable_sort(list_.begin(), list_.end(),
                     [](const Candidate& a, const Candidate& b) { return a.score() > b.score(); });
    if (std::ssize(list_) > capacity_) list_.resize(capacity_);
    return list_;
  }

 private:
  int64_t capacity_;
  float cutoff_;
  std::vector<Candidate> list_;
};

}  // namespace

Result<void> PreNmsTopK::check(const std::vector<Port>& outputs, int64_t batch) const {
  constexpr int64_t kMaxLevels = 16, kMaxPerLevel = 1 << 20;
  const auto is_inside = [&](const Columns& columns) {
    return lies_inside(columns, level_ends.back(), outputs, batch);
  };
  const bool has_levels = !level_ends.empty() && std::ssize(level_ends) <= kMaxLevels &&
                          std::is_sorted(level_ends.begin(), level_ends.end()) && level_ends[0] > 0 &&
                          level_ends.back() <= INT32_MAX;
  if (has_levels && max_per_level > 0 && max_per_level <= kMaxPerLevel && box.count == 4 && is_inside(box) &&
      classes.count <= INT32_MAX && is_inside(classes) && (objectness.count == 0 || is_inside(objectness)))
    return {};
  return invalid("the decoder does not suit the model's outputs");
}

std::vector<Candidate> PreNmsTopK::select(std::span<const std::span<const float>> outputs) const {
  const auto start_of = [&](const Columns& columns, int64_t row) {
    return outputs[columns.output].data() + columns.first + row * columns.row_step;
  };
  std::vector<Candidate> found;
  int32_t row = 0;
  for (const int64_t end : level_ends) {
    TopCandidates best(max_per_level, threshold);
    for (; row < end; ++row) {
      const float* scores = start_of(classes, row);
      const float weight = objectness.count > 0 ? *start_of(objectness, row) : 1;
      int32_t first = 0, last = static_cast<int32_t>(classes.count) - 1;
      if (best_class_only) {
        for (int32_t c = 1; c <= last; ++c)
          first = scores[c * classes.step] > scores[first * classes.step] ? c : first;
        last = first;
      }
      for (int32_t c = first; c <= last; ++c) {
        if (scores[c * classes.step] * weight > best.cutoff())
          best.add({row, c, scores[c * classes.step], weight});
      }
    }
    for (Candidate candidate : best.trimmed()) {
      for (int64_t i = 0; i < 4; ++i) candidate.box[i] = start_of(box, candidate.row)[i * box.step];
      found.push_back(candidate);
    }
  }
  return found;
}

}  // namespace edgewise
