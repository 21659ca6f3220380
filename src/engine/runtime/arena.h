#pragma once

#include <vector>

#include "engine/runtime/views.h"

namespace edgewise::runtime {

// Consecutive steps that run together, so that none of their tensors may share memory.
struct Stage {
  size_t first_step, steps = 1;
  // For a single step, the inputs whose memory its output may reuse.
  std::vector<size_t> overwritable;
};

// Where each tensor lies in one block of memory. Tensors that are never alive together share space.
struct ArenaLayout {
  std::vector<int64_t> offsets;  // for each owner that is not a constant
  int64_t bytes = 0;
};

// The plan's inputs are never overwritten, and its outputs last to the end. Tensors that pass between the
// steps of one stage get no memory.
ArenaLayout lay_out_arena(const Plan& plan, const Views& views, const std::vector<Stage>& stages);

}  // namespace edgewise::runtime
