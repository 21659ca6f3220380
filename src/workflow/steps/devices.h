// Opens the devices that the user asked for, for single commands and for sweeps.
#pragma once

#include "workflow/config/request.h"
#include "workflow/steps/targets.h"

namespace edgewise {

// A device, with its replicas under --share-data.
struct DeviceGroup {
  DeviceInfo info;
  size_t request = 0;  // the index of its DeviceRequest
  // The replicas come last. A sweep leaves this empty in a dry run, and where it sets `failure`.
  std::vector<std::shared_ptr<Device>> devices;
  std::optional<Error> failure;

  // Connects to each device at the address, as a group of its own.
  static Result<std::vector<DeviceGroup>> connect(const DeviceRequest& request,
                                                  std::span<const NamedDevice> names, const Notice& notice);
  static Result<DeviceGroup> host() { return EW_TRY(connect({"local"}, {}, ignore_notice))[0]; }

  // Refuses a replica that differs from the first device.
  Result<Target> probe(const Backend& backend, const EngineRequest& engine) const;
};

// Calls `connect` for each request, and refuses a device that is given twice. With `shares_data`, all the
// devices form one group.
Result<std::vector<DeviceGroup>> open_device_groups(
    std::span<const DeviceRequest> requests, bool shares_data,
    const std::function<Result<std::vector<DeviceGroup>>(const DeviceRequest&)>& connect);

}  // namespace edgewise
