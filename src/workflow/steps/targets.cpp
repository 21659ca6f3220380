#include "workflow/steps/targets.h"

#include <fmt/format.h>

namespace edgewise {

DeviceInfo DeviceInfo::of(const Device& device) {
  const runner::Machine& machine = device.machine();
  // The address is hashed, since logs get passed around.
  const std::string identity = fmt::format(
      "{} ({}, {}, cores {}, runner {})", Hash::of(bytes_of(device.resolved_address())).name(), machine.cpu,
      name_of(machine.isas.back()), fmt::join(machine.cores, ","), device.runner_key().name());
  return {device.name(), identity, device.is_remote(), device.is_emulated(), machine.isas.back()};
}

StepTarget StepTarget::of(const Target& target, const EngineRequest& engine) {
  return {DeviceInfo::of(*target.device), target.backend, engine, target.describe(),
          target.why_not_timed.empty(),   target};
}

bool StepTarget::is_host_reference() const {
  return backend->is_reference() && !device.is_remote && !device.is_emulated &&
         engine.isa.value_or(device.best_isa) == device.best_isa;
}

void StepTarget::add_to_key(CacheKey& key, bool for_timing) const {
  key.add("device", "{}", device.identity)
      .add("engine", "{}, {}, threads {}, tuned {}", description,
           name_of(engine.isa.value_or(device.best_isa)),
           engine.threads.value_or(std::ssize(engine.pinned_cores)), engine.load.tune);
  if (for_timing)
    key.add("load", "cores [{}], cached {}", fmt::join(engine.pinned_cores, ","), engine.load.use_cache);
}

}  // namespace edgewise
