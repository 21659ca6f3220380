#pragma once

#include "devices/device.h"

namespace edgewise {

// qemu://CPU: a runner under qemu's user-mode emulation of that CPU, which may carry qemu's options, as in
// cortex-a15,neon=off. It shows which kernels the CPU gets and what they compute, and nothing about speed.
Result<std::shared_ptr<Device>> open_qemu_device(std::string_view address);

}  // namespace edgewise
