#include "workflow/steps/devices.h"

#include "targets/devices/address.h"

namespace edgewise {

Result<std::vector<DeviceGroup>> DeviceGroup::connect(const DeviceRequest& request,
                                                      std::span<const NamedDevice> names,
                                                      const Notice& notice) {
  std::vector<DeviceGroup> groups;
  for (const std::shared_ptr<Device>& device :
       EW_TRY(open_devices(request.address, request.flags, notice, names)))
    groups.push_back({.info = DeviceInfo::of(*device), .devices = {device}});
  return groups;
}

Result<Target> DeviceGroup::probe(const Backend& backend, const EngineRequest& engine) const {
  Target target = EW_TRY(Target::probe(devices[0], backend, engine));
  for (size_t i = 1; i < devices.size(); ++i) EW_TRY(target.add_replica(devices[i]));
  return target;
}

Result<std::vector<DeviceGroup>> open_device_groups(
    std::span<const DeviceRequest> requests, bool shares_data,
    const std::function<Result<std::vector<DeviceGroup>>(const DeviceRequest&)>& connect) {
  std::vector<DeviceGroup> groups;
  std::set<std::string> names;
  for (size_t i = 0; i < requests.size(); ++i) {
    const std::string& location = requests[i].location;
    Result<std::vector<DeviceGroup>> found = connect(requests[i]);
    if (!found.ok()) return location.empty() ? found.error() : found.error().within("{}", location);
    for (DeviceGroup& group : *found) {
      if (!names.insert(group.info.name).second)
        return invalid("device '{}' is given twice", group.info.name);
      group.request = i;
      if (shares_data && !groups.empty()) {
        std::ranges::copy(group.devices, std::back_inserter(groups[0].devices));
      } else {
        groups.push_back(std::move(group));
      }
    }
  }
  return groups;
}

}  // namespace edgewise
