// A plan laid out for an OpenCL device: each tensor's storage, and each step's kernel candidates.
#pragma once

#include "engine/opencl/context.h"
#include "engine/opencl/launch.h"
#include "engine/opencl/options.h"
#include "engine/plan/plan.h"
#include "engine/runtime/views.h"

namespace edgewise::opencl {

class LoweredPlan {
 public:
  // The plan must have been verified. All four arguments must outlive this object.
  LoweredPlan(const Plan& plan, const std::vector<bool>& on_cpu, const Context& context,
              const Options& options);

  // The plan's inputs and outputs, and the tensors of steps on the CPU, are dense and keep their own type.
  Operand operand(TensorId id) const;
  // For a step on the device. A step that needs no launch has one empty candidate, "view" or "fused".
  Candidates candidates(size_t step) const;

 private:
  std::vector<bool> find_fp16_owners() const;
  bool is_fused(size_t step) const;

  const Plan& plan_;
  const std::vector<bool>& on_cpu_;
  const Context& context_;
  const Options& options_;
  runtime::Views views_;
  std::vector<Operand> owners_;  // by tensor
};

}  // namespace edgewise::opencl
