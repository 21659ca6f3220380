// Picks out the few places in a detector's outputs that may hold an object. It belongs to the runtime so that
// a RetinaNet's 28 MB of scores need not cross the link to a device.
#pragma once

#include <array>
#include <vector>

#include "base/tensor.h"

namespace edgewise {

// Some numbers of each row. In one picture's share of the output, number c of row r is element
// first + r * row_step + c * step.
struct Columns {
  int64_t output = 0, count = 0, first = 0, row_step = 0, step = 1;
};

// A row and one of its classes, with their numbers as the model gave them.
struct Candidate {
  int32_t row = 0, class_index = 0;
  float class_score = 0, objectness = 1;
  std::array<float, 4> box{};

  float score() const { return class_score * objectness; }
};

struct PreNmsTopK {
  Columns classes, box;
  Columns objectness;               // one, or none
  std::vector<int64_t> level_ends;  // the rows are in levels, each with its own allowance
  int64_t most_in_level = 0;
  float threshold = 0;  // that a merit must pass
  bool best_class_only = false;

  int64_t most_candidates() const { return std::ssize(level_ends) * most_in_level; }

  // That sift() stays inside outputs of these types, which hold `batch` pictures.
  Result<void> check(const std::vector<Port>& outputs, int64_t batch) const;
  // `outputs` are one picture's. Each level's candidates come best first, and ties in the order of the rows.
  std::vector<Candidate> select(std::span<const std::span<const float>> outputs) const;
};

}  // namespace edgewise
