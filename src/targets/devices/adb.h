#pragma once

#include "targets/devices/settings.h"

namespace edgewise {

struct AdbEntry {
  std::string serial, state;  // "device" when it is ready
};

// What the adb server lists, in order of serial.
Result<std::vector<AdbEntry>> adb_entries(const DeviceSettings& settings);

}  // namespace edgewise
