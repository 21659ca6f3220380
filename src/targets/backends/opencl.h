#pragma once

#include "runner/opencl_messages.h"
#include "targets/backends/backend.h"

namespace edgewise {

// Our own engine for GPUs: the same plans as `cpu`, run by edgewise-dynamic.
extern const Backend kOpenclBackend;

inline constexpr BackendOption kOpenclLibraryOption{"opencl-library", "LIBRARY",
                                                    "The OpenCL library, on the device; default: a search"};

// Both take that option from `choices`.
Result<std::vector<opencl::DeviceInfo>> list_opencl_devices(Device& device, const BackendChoices& choices);
// Copies the cache of each of those into a folder on this machine, and gives the files. None is an error.
Result<std::vector<Path>> fetch_opencl_caches(Device& device, const BackendChoices& choices,
                                              const Path& folder);

}  // namespace edgewise
