// From what users write after --device to devices.
#pragma once

#include "targets/devices/device.h"
#include "targets/devices/named_devices.h"

namespace edgewise {

// `address` is `local`, KIND://PLACE[?OPTION=VALUE&...], or a name from the devices file. Its own options win
// over `flags`, and those over the file's. An address such as adb://* gives several devices.
// The names in `project` come before those of the file, and may stand for several devices too.
Result<std::vector<std::shared_ptr<Device>>> open_devices(const std::string& address,
                                                          const DeviceOptionValues& flags,
                                                          const Notice& notice,
                                                          std::span<const NamedDevice> project = {});

// The host itself.
inline Result<std::shared_ptr<Device>> open_local_device() {
  return EW_TRY(open_devices("local", {}, ignore_notice))[0];
}

// The address that a name stands for, without its options. This checks the options, and reaches no device.
Result<std::string> resolve_address(const std::string& address, const DeviceOptionValues& flags,
                                    std::span<const NamedDevice> project);

// For one device, without starting a runner there.
Result<Route> route_to(const std::string& address);

// Whether the text is an address, and not the name of a device. Refuses text that holds a password.
Result<bool> is_device_address(std::string_view text);

inline bool names_several(std::string_view address) {
  return address.substr(0, address.find('?')).ends_with("://*");
}

// This machine, the named devices, and what adb has attached. Trouble with adb goes to `notice`.
Result<std::vector<std::string>> known_addresses(const DeviceOptionValues& flags, const Notice& notice);

}  // namespace edgewise
