#include "workflow/sweep/devices.h"

#include "targets/devices/address.h"

namespace edgewise {
namespace {

Hash device_key(const DeviceRequest& device, const std::string& address) {
  CacheKey key("device");
  key.add("address", "{} {}", device.address, address);
  for (const auto& [name, value] : device.choices) key.add(name, "{}", value);
  return key.key();
}

// For a dry run: what the last real sweep found at the address.
std::vector<SweepDevice> cached_devices(const DeviceRequest& device, const std::string& address,
                                        const StepCache& cache) {
  const auto infos = cache.read_record<std::vector<DeviceInfo>>(device_key(device, address));
  const bool is_emulated = address.starts_with("qemu://");
  if (!infos) return {{{.name = device.address, .is_remote = !is_emulated, .is_emulated = is_emulated}}};
  std::vector<SweepDevice> devices;
  for (const DeviceInfo& info : *infos) devices.push_back({info});
  return devices;
}

Result<std::vector<SweepDevice>> devices_at(const DeviceRequest& device, const SweepRequest& request,
                                            StepList& steps) {
  const bool is_dry_run = steps.policy().is_dry_run;
  const std::string address = EW_TRY(resolve_address(device.address, device.choices, request.named_devices));
  if (is_dry_run && address != "local") return cached_devices(device, address, steps.cache());

  // A device starts each of its notices with its name.
  const Notice notice = [&steps](const std::string& text) {
    steps.observer().notice(text);
    steps.log_on(text.substr(0, text.find(": ")), text);
  };
  const auto opened = open_devices(device.address, device.choices, notice, request.named_devices);
  if (!opened.ok() && (opened.error().kind() == ErrorKind::kInvalid || request.config.target.shares_data))
    return opened.error();
  if (!opened.ok()) return std::vector{SweepDevice{.info = {device.address}, .failure = opened.error()}};

  std::vector<SweepDevice> devices;
  std::vector<DeviceInfo> infos;
  for (const std::shared_ptr<Device>& one : *opened)
    devices.push_back({.info = infos.emplace_back(DeviceInfo::of(*one)), .replicas = {one}});
  if (!is_dry_run) steps.cache().write(device_key(device, address), Serializer::encode(infos));
  return devices;
}

}  // namespace

Result<SweepDevice> SweepDevice::host() {
  const std::shared_ptr<Device> device = EW_TRY(open_local_device());
  return SweepDevice{.info = DeviceInfo::of(*device), .replicas = {device}};
}

Result<PlannedTarget> SweepDevice::probe(const Backend& backend, const EngineRequest& engine,
                                         StepCache& cache) const {
  const Hash key = CacheKey("target")
                       .add("device", "{}", info.identity)
                       .add("back end", "{} {}", backend.name, engine.choices.describe())
                       .key();
  PlannedTarget planned{info, &backend, engine, backend.name, !info.is_emulated, std::nullopt, failure};
  if (replicas.empty()) {
    if (const auto cached = cache.read_record<std::pair<std::string, bool>>(key))
      std::tie(planned.description, planned.is_timed) = *cached;
    return planned;
  }

  Result<Target> target = Target::probe(replicas[0], backend, engine);
  if (!target.ok() && target.error().kind() == ErrorKind::kInvalid) return target.error();
  if (!target.ok()) {
    planned.failure = target.error();
    return planned;
  }
  for (size_t i = 1; i < replicas.size(); ++i) EW_TRY(target->add_replica(replicas[i]));
  planned = PlannedTarget::of(*target, engine);
  planned.device = info;
  if (info.is_remote || info.is_emulated)
    cache.write(key, Serializer::encode(std::pair(planned.description, planned.is_timed)));
  return planned;
}

Result<std::vector<SweepDevice>> open_sweep_devices(const SweepRequest& request, StepList& steps) {
  std::vector<SweepDevice> devices;
  std::set<std::string> names;
  for (size_t i = 0; i < request.devices.size(); ++i) {
    const std::string& location = request.devices[i].location;
    Result<std::vector<SweepDevice>> found = devices_at(request.devices[i], request, steps);
    if (!found.ok()) return location.empty() ? found.error() : found.error().within("{}", location);
    for (SweepDevice& device : *found) {
      if (!names.insert(device.info.name).second)
        return invalid("device '{}' is given twice", device.info.name);
      device.request = i;
      if (request.config.target.shares_data && !devices.empty()) {
        std::ranges::copy(device.replicas, std::back_inserter(devices[0].replicas));
      } else {
        devices.push_back(std::move(device));
      }
    }
  }
  if (std::ranges::all_of(devices, [](const SweepDevice& device) { return device.failure.has_value(); }))
    return *devices[0].failure;
  return devices;
}

}  // namespace edgewise
