// From what users write after --device to devices.
#pragma once

#include "devices/device.h"

namespace edgewise {

// `address` is `local`, KIND://PLACE[?OPTION=VALUE&...], or a name from the devices file. Its own options win
// over `flags`, and those over the file's. An address such as adb://* gives several devices.
Result<std::vector<std::shared_ptr<Device>>> open_devices(const std::string& address,
                                                          const DeviceChoices& flags, const Notice& notice);

inline bool names_several(std::string_view address) {
  return address.substr(0, address.find('?')).ends_with("://*");
}

// This machine, the named devices, and what adb has attached. Trouble with adb goes to `notice`.
Result<std::vector<std::string>> known_addresses(const DeviceChoices& flags, const Notice& notice);

}  // namespace edgewise
