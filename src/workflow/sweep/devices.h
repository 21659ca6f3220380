// What a sweep adds to steps/devices.h: a device that cannot be reached fails only its own rows, and a dry
// run takes each device's description from the cache.
#pragma once

#include "workflow/steps/devices.h"
#include "workflow/steps/step.h"

namespace edgewise {

// Fails on a mistake in an address, and if no device at all can be reached.
Result<std::vector<DeviceGroup>> open_sweep_devices(const SweepRequest& request, StepList& steps);

// Fails only on a request that the devices cannot meet. Any other error goes to StepTarget::failure.
Result<StepTarget> probe_for_sweep(const DeviceGroup& group, const Backend& backend,
                                   const EngineRequest& engine, StepCache& cache);

}  // namespace edgewise
