#pragma once

#include "compiler/graph/graph.h"
#include "engine/plan/plan.h"

namespace edgewise {

struct CompileOptions {
  // If false, skips folding into weights, fusion and integer kernels. Tests use that as the reference.
  bool rewrite = true;
  // Emulates fp16 storage on any CPU: each fp16 tensor that survives fusion is rounded, and fp16 layers
  // accumulate as the AArch64 kernels do. For validation; it is several times slower.
  bool emulate_fp16 = false;
};

Result<Plan> compile(const Graph& model, const CompileOptions& options = {});

// Emulates fp16 in a compiled plan, which records only which layers were fp16. Their inputs, accumulators and
// outputs are all that the CPU and OpenCL engines hold in fp16 by default.
Result<Plan> emulate_fp16(const Plan& plan);

// A plan, and for each of its tensors the model's value that it corresponds to, if any.
struct TracedPlan {
  Plan plan;
  std::vector<std::optional<Origin>> origins;
};

Result<TracedPlan> compile_traced(Graph model, const CompileOptions& options = {});

}  // namespace edgewise
