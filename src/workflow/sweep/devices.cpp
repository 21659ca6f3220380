#include "workflow/sweep/devices.h"

#include "targets/devices/address.h"

namespace edgewise {
namespace {

Hash device_key(const DeviceRequest& device, const std::string& address) {
  CacheKey key("device");
  key.add("address", "{} {}", device.address, address);
  for (const auto& [name, value] : device.flags) key.add(name, "{}", value);
  return key.key();
}

// For a dry run: what the last real sweep found at the address.
std::vector<DeviceGroup> cached_devices(const DeviceRequest& device, const std::string& address,
                                        const StepCache& cache) {
  const auto infos = cache.read_record<std::vector<DeviceInfo>>(device_key(device, address));
  const bool is_emulated = address.starts_with("qemu://");
  if (!infos) return {{{.name = device.address, .is_remote = !is_emulated, .is_emulated = is_emulated}}};
  std::vector<DeviceGroup> devices;
  for (const DeviceInfo& info : *infos) devices.push_back({info});
  return devices;
}

Result<std::vector<DeviceGroup>> devices_at(const DeviceRequest& device, const SweepRequest& request,
                                            StepList& steps) {
  const bool is_dry_run = steps.policy().is_dry_run;
  const std::string address = EW_TRY(resolve_address(device.address, device.flags, request.named_devices));
  if (is_dry_run && address != "local") return cached_devices(device, address, steps.cache());

  // A device starts each of its notices with its name.
  const Notice notice = [&steps](const std::string& text) {
    steps.observer().notice(text);
    steps.log_on(text.substr(0, text.find(": ")), text);
  };
  Result<std::vector<DeviceGroup>> groups = DeviceGroup::connect(device, request.named_devices, notice);
  if (!groups.ok() && (groups.error().kind() == ErrorKind::kInvalid || request.config.target.shares_data))
    return groups;
  if (!groups.ok()) return std::vector{DeviceGroup{.info = {device.address}, .failure = groups.error()}};

  std::vector<DeviceInfo> infos;
  for (const DeviceGroup& group : *groups) infos.push_back(group.info);
  if (!is_dry_run) steps.cache().write(device_key(device, address), Serializer::encode(infos));
  return groups;
}

}  // namespace

Result<std::vector<DeviceGroup>> open_sweep_devices(const SweepRequest& request, StepList& steps) {
  const auto connect = [&](const DeviceRequest& device) { return devices_at(device, request, steps); };
  std::vector<DeviceGroup> groups =
      EW_TRY(open_device_groups(request.devices, request.config.target.shares_data, connect));
  if (std::ranges::all_of(groups, [](const DeviceGroup& group) { return group.failure.has_value(); }))
    return *groups[0].failure;
  return groups;
}

Result<StepTarget> probe_for_sweep(const DeviceGroup& group, const Backend& backend,
                                   const EngineRequest& engine, StepCache& cache) {
  const DeviceInfo& info = group.info;
  const Hash key = CacheKey("target")
                       .add("device", "{}", info.identity)
                       .add("back end", "{} {}", backend.name, engine.flags.describe())
                       .key();
  StepTarget target{info, &backend, engine, backend.name, !info.is_emulated, std::nullopt, group.failure};
  if (group.devices.empty()) {
    if (const auto cached = cache.read_record<std::pair<std::string, bool>>(key))
      std::tie(target.description, target.is_timed) = *cached;
    return target;
  }

  const Result<Target> probed = group.probe(backend, engine);
  if (!probed.ok() && probed.error().kind() == ErrorKind::kInvalid) return probed.error();
  if (!probed.ok()) {
    target.failure = probed.error();
    return target;
  }
  target = StepTarget::of(*probed, engine);
  target.device = info;
  if (info.is_remote || info.is_emulated)
    cache.write(key, Serializer::encode(std::pair(target.description, target.is_timed)));
  return target;
}

}  // namespace edgewise
