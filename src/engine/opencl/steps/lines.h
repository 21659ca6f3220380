// Kernels in which the work-items of a group can share one long line.
#pragma once

#include "engine/opencl/steps/step.h"

namespace edgewise::opencl {

// Over the last axis of dense tensors.
Launch softmax_launch(const Operand& x, const Operand& y, bool logarithm, int64_t width, int64_t lanes);

// How many work-items to give a line of so many vectors: the numbers worth trying, the likelier first.
std::vector<int64_t> lane_choices(int64_t vectors, const DeviceInfo& device);

}  // namespace edgewise::opencl
