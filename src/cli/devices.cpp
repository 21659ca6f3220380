#include "cli/console.h"
#include "cli/target_flags.h"
#include "targets/backends/backend.h"

namespace edgewise::cli {
namespace {

class DevicesCommand : public Command {
 public:
  Help help() const override {
    return {"devices", "Describe the devices that can be reached, or clean one",
            "edgewise devices --device ssh://pi@board"};
  }

  void declare(Flags& flags) override {
    flags.repeated({"--device", "DEVICE", "Default: this machine, the named devices, and those of adb"},
                   devices_.addresses);
    flags.toggle("--clean", "Remove all that edgewise keeps on each --device", cleans_);
    flags.text({"--fetch-cache", "DIR", "Copy each --device's GPU programs and tuning into this folder"},
               cache_folder_);
    for (const Backend* backend : backends()) {
      for (const BackendOption& option : backend->discovery_options) flags.backend_option(option, choices_);
    }
    devices_.declare_options(flags);
  }

  // A device that was asked for must answer. One that is only listed may be switched off.
  Result<Outcome> run(Console& console) override {
    EW_TRY(settings_from(devices_.choices));
    const bool is_survey = devices_.addresses.empty();
    if (cleans_ && is_survey) return invalid("--clean needs --device");
    if (!cache_folder_.empty() && is_survey) return invalid("--fetch-cache needs --device");
    DeviceList list;
    for (const std::string& address :
         is_survey ? EW_TRY(known_addresses(devices_.choices, console.notice())) : devices_.addresses) {
      const auto devices = devices_.open_one(address, console.notice());
      if (!devices.ok() && !is_survey) return devices.error();
      if (!devices.ok()) {
        list.entries.push_back({address, devices.error()});
        continue;
      }
      for (const std::shared_ptr<Device>& device : *devices)
        list.entries.push_back(EW_TRY(entry_for(device)));
    }
    return console.print(list);
  }

 private:
  Result<DeviceList::Entry> entry_for(const std::shared_ptr<Device>& device) const {
    DeviceList::Entry entry = DeviceList::Entry::of(*device);
    for (const Backend* backend : backends()) {
      if (backend->lists_accelerators) entry.accelerators[backend->name] = {};
      if (cleans_ && !backend->is_reference()) continue;
      if (EW_TRY(is_usable(*backend, device, entry))) entry.backends.push_back(backend->name);
    }
    for (const Backend* backend : cache_folder_.empty() ? backends().first(0) : backends()) {
      const std::vector<Path> files = EW_TRY(
          backend->fetch_caches(*device, choices_, cache_folder_).within("device '{}'", device->name()));
      entry.fetched.insert(entry.fetched.end(), files.begin(), files.end());
    }

    if (cleans_) entry.removed = EW_TRY(device->clean().within("device '{}'", device->name()));
    return entry;
  }

  // Most devices have no accelerator, but a library that the user names must work.
  Result<bool> is_usable(const Backend& backend, const std::shared_ptr<Device>& device,
                         DeviceList::Entry& entry) const {
    if (!backend.lists_accelerators) return Target::probe(device, backend, {}).ok();
    const BackendChoices own = EW_TRY(choices_.among(backend.discovery_options));
    const Result<std::vector<Description>> found = backend.accelerators(*device, own);
    if (!found.ok() && !own.given.empty()) return found.error().within("device '{}'", device->name());
    if (found.ok()) entry.accelerators[backend.name] = *found;
    return found.ok();
  }

  DeviceFlags devices_;
  BackendChoices choices_;
  std::string cache_folder_;
  bool cleans_ = false;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace edgewise::cli
