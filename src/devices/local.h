#pragma once

#include "base/file.h"
#include "devices/device.h"

namespace edgewise {

// This machine. Its runner is a process of its own even here, so that memory is measured as on a board and a
// crash is an error like any other.
Result<std::shared_ptr<Device>> open_local_device(std::string_view address);

// The path of a file in this program's folder.
Result<Path> beside_program(std::string_view name);

}  // namespace edgewise
