// The devices of a sweep. One that cannot be reached fails only its own rows.
#pragma once

#include "workflow/config/request.h"
#include "workflow/steps/step.h"
#include "workflow/steps/targets.h"

namespace edgewise {

struct SweepDevice {
  DeviceInfo info;
  size_t request = 0;  // its index among the request's devices
  // The device, and then those that share the data with it. None in a dry run, or after a failure.
  std::vector<std::shared_ptr<Device>> replicas;
  std::optional<Error> failure;

  // This machine, on which every variant's reference score is taken.
  static Result<SweepDevice> host();

  // Fails only on a request that the device cannot meet. Any other failure is the slot's.
  Result<PlannedTarget> probe(const Backend& backend, const EngineRequest& engine, StepCache& cache) const;
};

// Fails on a mistake in an address, and where no device at all can be reached.
Result<std::vector<SweepDevice>> open_sweep_devices(const SweepRequest& request, StepList& steps);

}  // namespace edgewise
