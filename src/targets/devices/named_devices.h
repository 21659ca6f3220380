#pragma once

#include "targets/devices/settings.h"

namespace edgewise {

struct NamedDevice {
  std::string name, address;
  DeviceOptionValues flags;
};

// From $EDGEWISE_DEVICES, or else edgewise/devices.yaml in the user's configuration folder, if that exists.
Result<std::vector<NamedDevice>> read_named_devices();

}  // namespace edgewise
