#pragma once

#include <vector>

#include "plan/plan.h"

namespace edgewise::runtime {

// Where each tensor lies in one block of memory. Tensors that are never alive together share space.
struct ArenaLayout {
  // The tensor whose bytes each one uses: itself, unless it is a reshaped view.
  std::vector<TensorId> owners;
  // For each owner that is not a constant.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// The plan's inputs are never overwritten, and its outputs last to the end.
ArenaLayout lay_out_arena(const Plan& plan);

}  // namespace edgewise::runtime
