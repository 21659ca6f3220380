#include "cli/console.h"
#include "cli/target_flags.h"
#include "targets/backends/cpu.h"
#include "targets/backends/opencl.h"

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
    flags.text({"--fetch-cache", "DIR", "Copy each --device's OpenCL programs and tuning into this folder"},
               cache_folder_);
    flags.backend_option(kOpenclLibraryOption, choices_);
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
    DeviceList::Entry entry{device->name(), device};
    for (const Backend* backend : backends()) {
      if (cleans_ && backend != &kCpuBackend) continue;
      if (backend == &kOpenclBackend) EW_TRY(add_opencl(*device, entry));
      if (backend == &kOpenclBackend ? !entry.opencl.empty() : Target::on(device, *backend, {}).ok())
        entry.backends.push_back(backend->name);
    }
    if (!cache_folder_.empty())
      entry.fetched =
          EW_TRY(fetch_opencl_caches(*device, choices_, cache_folder_).within("device '{}'", device->name()));
    if (cleans_) entry.removed = EW_TRY(device->clean().within("device '{}'", device->name()));
    return entry;
  }

  // Most devices have no OpenCL, but a library that the user names must work.
  Result<void> add_opencl(Device& device, DeviceList::Entry& entry) const {
    Result<std::vector<opencl::DeviceInfo>> found = list_opencl_devices(device, choices_);
    if (!found.ok() && !choices_.given.empty()) return found.error().within("device '{}'", device.name());
    if (found.ok()) entry.opencl = found.take();
    return {};
  }

  DeviceFlags devices_;
  BackendChoices choices_;
  std::string cache_folder_;
  bool cleans_ = false;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace edgewise::cli
