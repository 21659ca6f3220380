#include "workflow/commands/commands.h"

#include "targets/devices/address.h"
#include "workflow/commands/setup.h"

namespace edgewise {
namespace {

// Most devices have no accelerator, but a library that the user names must work.
Result<bool> is_usable(const Backend& backend, const std::shared_ptr<Device>& device,
                       const BackendOptionValues& flags, DeviceList::Entry& entry) {
  if (!backend.lists_accelerators) return Target::probe(device, backend, {}).ok();
  const BackendOptionValues own = EW_TRY(flags.restricted_to(backend.discovery_options));
  const Result<std::vector<Description>> found = backend.accelerators(*device, own);
  if (!found.ok() && !own.values.empty()) return found.error();
  if (found.ok()) entry.accelerators[backend.name] = *found;
  return found.ok();
}

Result<DeviceList::Entry> describe_device(const std::shared_ptr<Device>& device,
                                          const DevicesCommand& command) {
  const BackendOptionValues& flags = command.target.engine.flags;
  DeviceList::Entry entry = DeviceList::Entry::of(*device);
  for (const Backend* backend : backends()) {
    if (backend->lists_accelerators) entry.accelerators[backend->name] = {};
    if ((!command.cleans || backend->is_reference()) && EW_TRY(is_usable(*backend, device, flags, entry)))
      entry.backends.push_back(backend->name);
    if (!command.cache_folder.empty())
      std::ranges::copy(EW_TRY(backend->fetch_caches(*device, flags, command.cache_folder)),
                        std::back_inserter(entry.fetched));
  }
  if (command.cleans) entry.removed = EW_TRY(device->clean());
  return entry;
}

}  // namespace

// A device that was asked for must answer. One that is only listed may be switched off.
Result<DeviceList> run_devices(const DevicesCommand& command, const Observer& observer) {
  const TargetConfig& config = command.target;
  const bool lists_all = config.devices.empty();
  if (command.cleans && lists_all) return invalid("--clean needs --device");
  if (!command.cache_folder.empty() && lists_all) return invalid("--fetch-cache needs --device");

  DeviceList list;
  for (const std::string& address :
       lists_all ? EW_TRY(known_addresses(config.device_flags, observer.notice)) : config.devices) {
    const auto devices = open_address(address, config, observer.notice);
    if (!devices.ok() && !lists_all) return devices.error();
    if (!devices.ok()) {
      list.entries.push_back({address, devices.error()});
      continue;
    }
    for (const std::shared_ptr<Device>& device : *devices)
      list.entries.push_back(EW_TRY(describe_device(device, command).within("device '{}'", device->name())));
  }
  return list;
}

}  // namespace edgewise
