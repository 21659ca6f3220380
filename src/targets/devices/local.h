#pragma once

#include "targets/devices/route.h"

namespace edgewise {

// The object that goes into packages. There is one for each ABI, as there is a runner.
inline constexpr std::string_view kRuntimeObject = "edgewise-runtime";

// The path of a file in this program's folder.
Result<Path> beside_program(std::string_view name);
Result<Path> device_program(std::string_view abi, std::string_view program = "edgewise-runner");

}  // namespace edgewise
