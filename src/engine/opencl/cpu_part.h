#pragma once

#include "engine/plan/plan.h"

namespace edgewise::opencl {

// A run of consecutive steps that have no kernels, as a plan of their own.
struct CpuPart {
  size_t first = 0;  // its first step in the whole plan
  Plan plan;
  std::vector<TensorId> inputs, outputs;  // what its bindings are in the whole plan
};

std::vector<CpuPart> cut_cpu_parts(const Plan& plan, const std::vector<bool>& on_cpu);

}  // namespace edgewise::opencl
