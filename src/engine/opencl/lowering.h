// A plan as a device will hold it: where each tensor lies and how it is stored, and the ways to run each
// step.
#pragma once

#include "engine/opencl/launch.h"
#include "engine/opencl/options.h"
#include "engine/plan/plan.h"
#include "engine/runtime/views.h"

namespace edgewise::opencl {

class LoweredPlan {
 public:
  // The plan must have been verified. All four must outlive this.
  LoweredPlan(const Plan& plan, const std::vector<bool>& on_cpu, const DeviceInfo& device,
              const Options& options);

  // Dense and of its own type, for the plan's inputs and outputs and for the tensors of steps on the CPU.
  Operand operand(TensorId id) const;
  // For a step on the device. One that needs no launch has one way, "view" or "fused", without any.
  Ways ways(size_t step) const;

 private:
  std::vector<bool> find_halves() const;
  void find_fusions();

  const Plan& plan_;
  const std::vector<bool>& on_cpu_;
  const DeviceInfo& device_;
  const Options& options_;
  runtime::Views views_;
  std::vector<Operand> owners_;  // by tensor
  std::vector<bool> is_fused_;   // by step, into the one before it
};

}  // namespace edgewise::opencl
