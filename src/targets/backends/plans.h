// What the back ends that run plan files share.
#pragma once

#include "targets/backends/engine_handle.h"

namespace edgewise {

Result<Artifact> build_plan(const Model& model, const BuildOptions& options);
Result<Artifact> open_plan(const FileBytes& file);

// Refuses an instruction set that the device lacks.
Result<void> choose_isa(const Device& device, const EngineRequest& request, EngineSetup& setup);

// Sends the plan to the device's store, and gives the request that loads it from there.
Result<runner::Load> store_plan(const Artifact& artifact, Connection& link, const EngineSetup& setup);

// For a handle that has loaded the artifact.
std::unique_ptr<Engine> plan_engine(std::shared_ptr<EngineHandle> handle, const Artifact& artifact,
                                    runner::Loaded loaded);

}  // namespace edgewise
