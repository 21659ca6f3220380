// Keeps a detector's highest-scoring candidates before non-maximum suppression. This runs on the device, so
// that a RetinaNet's 28 MB of scores need not be sent to the host.
#pragma once

#include <array>
#include <vector>

#include "base/tensor.h"

namespace edgewise {

// Some columns of an output that has a row per anchor. Within one image's part of the output, column c of row
// r is element first + r * row_step + c * step.
struct Columns {
  int64_t output = 0, count = 0, first = 0, row_step = 0, step = 1;
};

// An anchor's row and one of its classes, with the model's raw values.
struct Candidate {
  int32_t row = 0, class_index = 0;
  float class_score = 0, objectness = 1;
  std::array<float, 4> box{};

  float score() const { return class_score * objectness; }
};

struct PreNmsTopK {
  Columns classes, box;
  Columns objectness;               // one column, or none
  std::vector<int64_t> level_ends;  // the row after each pyramid level, which has its own top k
  int64_t max_per_level = 0;
  float threshold = 0;  // that a score must exceed
  bool best_class_only = false;

  int64_t max_candidates() const { return std::ssize(level_ends) * max_per_level; }

  // Fails unless select() stays inside outputs of these types, which hold `batch` images.
  Result<void> check(const std::vector<Port>& outputs, int64_t batch) const;
  // `outputs` are one image's. Each level's candidates come best first, and ties in the order of the rows.
  std::vector<Candidate> select(std::span<const std::span<const float>> outputs) const;
};

}  // namespace edgewise
