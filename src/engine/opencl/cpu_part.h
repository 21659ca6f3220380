#pragma once

#include "engine/plan/plan.h"

namespace edgewise::opencl {

// Consecutive steps that have no OpenCL kernels, cut out as a plan for the CPU.
struct CpuPart {
  size_t first = 0;  // its first step in the whole plan
  Plan plan;
  std::vector<TensorId> inputs, outputs;  // as tensors of the whole plan
};

std::vector<CpuPart> cut_cpu_parts(const Plan& plan, const std::vector<bool>& on_cpu);

}  // namespace edgewise::opencl
