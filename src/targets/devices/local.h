#pragma once

#include "targets/devices/route.h"

namespace edgewise {

// The object that goes into packages. There is one for each ABI, as there is a runner.
inline constexpr std::string_view kRuntimeObject = "edgewise-runtime";

// The path of a file in this program's folder.
Result<Path> beside_program(std::string_view name);
Result<Path> device_program(std::string_view abi, std::string_view program = "edgewise-runner");

// A runner on this machine, under an emulator or none. It is a process of its own even here, so that memory
// is measured as on a device and a crash is an error like any other.
Result<std::vector<NamedRoute>> host_route(std::string_view abi, const std::vector<std::string>& emulator,
                                           const DeviceSettings& settings);

}  // namespace edgewise
