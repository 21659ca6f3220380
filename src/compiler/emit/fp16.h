// Tracks a model's fp16 tensors through compilation, which widens them to float32.
#pragma once

#include "compiler/emit/compile.h"

namespace edgewise {

// For each tensor of the plan, whether it stands for float16 values of the model.
std::vector<bool> find_fp16_tensors(const Graph& model, const TracedPlan& traced);

// An fp16 layer that was fused with a float32 operator may need float32's range, so it becomes float32.
void unmark_fused_with_float32(TracedPlan& traced, const std::vector<bool>& is_fp16);

// Rounds the marked tensors through fp16, and likewise the inputs, accumulators and outputs of fp16 layers.
// Existing tensors keep their ids.
Plan with_fp16_emulated(const Plan& plan, std::vector<bool> is_fp16);

}  // namespace edgewise
