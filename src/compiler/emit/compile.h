#pragma once

#include "compiler/graph/graph.h"
#include "engine/plan/plan.h"

namespace edgewise {

struct CompileOptions {
  // Off, only what the runtime needs is done: no folding into weights, no fusion and no integer steps. That
  // is the reference which the rewrites are tested against.
  bool rewrite = true;
  // On, the plan overflows, underflows and rounds on any CPU as an engine with float16 storage would: every
  // float16 tensor of the model that is left after fusion is rounded, and float16 convolutions and dense
  // layers sum as the AArch64 kernels do. It is for validation, and several times slower.
  bool emulate_fp16 = false;
};

Result<Plan> compile(const Graph& model, const CompileOptions& options = {});

// The same for a plan that is compiled already, which remembers only which layers were float16. Their inputs,
// sums and outputs are all that the CPU and OpenCL engines hold in float16, unless told to hold more.
Result<Plan> emulate_fp16(const Plan& plan);

// The same plan, and for each of its tensors the value of `model` that it stands for, where there is one.
struct TracedPlan {
  Plan plan;
  std::vector<std::optional<Origin>> origins;
};

Result<TracedPlan> compile_traced(Graph model, const CompileOptions& options = {});

}  // namespace edgewise
