// What the back ends that run plans share.
#pragma once

#include "targets/backends/common/engine_handle.h"

namespace edgewise {

// Refuses an instruction set that the device lacks.
Result<void> choose_isa(Target& target, const EngineRequest& request);

// Sends the plan to the device's store, and gives the request that loads it from there.
Result<runner::Load> store_plan(const Target& target, const Artifact& artifact, Connection& link);

// `handle` has loaded the artifact.
std::unique_ptr<Engine> plan_engine(std::unique_ptr<EngineHandle> handle, const Artifact& artifact,
                                    LoadInfo loaded);

}  // namespace edgewise
