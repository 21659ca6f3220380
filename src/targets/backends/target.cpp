#include <fmt/format.h>

#include "base/text.h"
#include "targets/backends/backend.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

// Boards seldom have more fast cores than this, and a workstation's dozens only slow a small model down.
constexpr int64_t kMaxDefaultThreads = 4;

Result<void> choose_threads(Target& target, const EngineRequest& request) {
  const runner::Machine& machine = target.device->machine();
  for (const int core : request.pinned_cores) {
    if (std::ranges::count(machine.cores, core) > 0) continue;
    return invalid("it has no core {} that we may use", core)
        .hint("choose --cores from: {}", fmt::join(machine.cores, ", "))
        .about("cores");
  }
  target.threads = request.threads.value_or(
      request.pinned_cores.empty()
          ? std::clamp<int64_t>(machine.big_cores / request.concurrent_engines, 1, kMaxDefaultThreads)
          : std::min(std::ssize(request.pinned_cores), runner::kMaxThreads));
  return {};
}

Result<void> choose_isa(Target& target, const EngineRequest& request) {
  const runner::Machine& machine = target.device->machine();
  target.isa = target.backend->runs_plans && request.isa ? *request.isa : machine.isas.back();
  if (std::ranges::count(machine.isas, target.isa) > 0) return {};
  return invalid("its CPU ({}) lacks {}", machine.cpu, name_of(target.isa))
      .hint("choose --isa from: {}", join(machine.isas, name_of<Isa>))
      .about("isa");
}

std::string hardware_of(const Device& device) {
  const runner::Machine& machine = device.machine();
  return fmt::format("{}, {}, {}", machine.cpu, machine.abi, name_of(machine.isas.back()));
}

}  // namespace

Result<Target> Target::probe(const std::shared_ptr<Device>& device, const Backend& backend,
                             const EngineRequest& request) {
  const runner::Machine& machine = device->machine();
  Target target{.backend = &backend,
                .flags = EW_TRY(request.flags.restricted_to(backend.options)),
                .device = device,
                .cpu = machine.cpu,
                .cores = std::ssize(machine.cores),
                .pinned_cores = request.pinned_cores,
                .load_options = request.load,
                .is_emulated = device->is_emulated(),
                .why_not_timed = device->is_emulated() ? "it is emulated" : ""};
  EW_TRY(choose_threads(target, request).within("device '{}'", device->name()));
  EW_TRY(choose_isa(target, request).within("device '{}'", device->name()));
  EW_TRY(backend.probe(target, request).within("device '{}'", device->name()));
  return target;
}

Result<Target> Target::host() { return probe(EW_TRY(open_local_device()), reference_backend(), {}); }

Result<void> Target::add_replica(const std::shared_ptr<Device>& replica) {
  if (hardware_of(*replica) != hardware_of(*device)) {
    return invalid("only identical devices can share a dataset, and '{}' ({}) is not like '{}' ({})",
                   replica->name(), hardware_of(*replica), device->name(), hardware_of(*device))
        .hint("leave out --share-data, and each will measure everything");
  }
  const Target other =
      EW_TRY(probe(replica, *backend, {.isa = isa, .pinned_cores = pinned_cores, .flags = flags}));
  if (other.tool != tool)
    return invalid("only identical devices can share a dataset, and '{}' has {}, not {}", replica->name(),
                   other.tool, tool);
  replicas.push_back(replica);
  return {};
}

std::vector<std::shared_ptr<Device>> Target::devices() const {
  std::vector<std::shared_ptr<Device>> all = {device};
  all.insert(all.end(), replicas.begin(), replicas.end());
  return all;
}

std::string Target::describe() const {
  if (tool.empty()) return backend->name;
  return fmt::format("{} ({}; {}; {})", backend->name, tool, fingerprint, flags.describe());
}

}  // namespace edgewise
