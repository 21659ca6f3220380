// What a plan keeps of its model's float16, which compilation widens to float32.
#pragma once

#include "compiler/emit/compile.h"

namespace edgewise {

// For each tensor of the plan, whether it stands for float16 values of the model.
std::vector<bool> find_fp16_tensors(const Graph& model, const TracedPlan& traced);

// A float16 layer that has absorbed a float32 operator may need float32's range, so it stops being one.
void unmark_fused_with_float32(TracedPlan& traced, const std::vector<bool>& is_fp16);

// Rounds those tensors through float16, and the inputs, sums and outputs of float16 layers. Tensors keep
// their numbers, and new ones follow them.
Plan with_fp16_emulated(const Plan& plan, std::vector<bool> is_fp16);

}  // namespace edgewise
