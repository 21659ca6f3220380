// Which steps have OpenCL kernels. That depends only on the plan, so the host can tell without a device.
#pragma once

#include "engine/plan/plan.h"

namespace edgewise::opencl {

struct Placement {
  std::vector<bool> on_cpu;  // for each step
  int64_t cpu_macs = 0, device_macs = 0;
  // "'a' (TopK to float32), 'b' (Cast to int64) and 3 more"; empty where all run on the device.
  std::string cpu_steps;

  // The plan must have been verified.
  static Placement of(const Plan& plan);
  // An error where any step is on the CPU.
  Result<void> check_all_on_device() const;
};

}  // namespace edgewise::opencl
