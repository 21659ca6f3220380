#pragma once

#include "runner/engine.h"
#include "runner/opencl_messages.h"

namespace edgewise::runner {

Result<OpenclDevices> find_opencl(const FindOpencl& request);

// The engine adopts the session.
Result<LoadedOpencl> load_opencl(const LoadOpencl& request, const Descriptor& file,
                                 const CacheLocation& cache, const Heartbeat& heartbeat, Engine& engine);

Result<OpenclCaches> fetch_opencl_caches(const FetchOpenclCaches& request, const CacheLocation& cache);

}  // namespace edgewise::runner
