#include "workflow/results/target_info.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "host/units.h"

namespace edgewise {
namespace {

std::string target_description(const Target& target) {
  const bool is_tool_emulated = target.is_emulated && !target.device->is_emulated();
  return fmt::format("{} ({}{}), {} back end, {}{}{}{}",
                     join(target.devices(), [](const auto& device) { return device->name(); }), target.cpu,
                     target.device->is_emulated() ? ", emulated" : "", target.backend->name,
                     target.tool.empty() ? std::string(name_of(target.isa))
                                         : target.tool + (is_tool_emulated ? " (emulated)" : ""),
                     target.threads > 0 ? ", " + counted(target.threads, "thread") : "",
                     target.pinned_cores.empty() ? "" : " pinned to core ",
                     fmt::join(target.pinned_cores, ", "));
}

}  // namespace

TargetInfo TargetInfo::of(const Target& target) {
  TargetInfo info{.device = target.device->name(),
                  .backend = target.backend->name,
                  .description = target_description(target),
                  .cpu = target.cpu,
                  .isa = target.tool.empty() ? std::string(name_of(target.isa)) : "",
                  .abi = target.device->machine().abi,
                  .soc = target.device->machine().soc,
                  .tool = target.tool,
                  .cores = target.cores,
                  .threads = target.threads,
                  .pinned_cores = target.pinned_cores,
                  .is_emulated = target.is_emulated};
  for (const auto& [flag, value] : target.flags.values)
    info.backend_flags.push_back(value.empty() ? "--" + flag : fmt::format("--{}={}", flag, value));
  for (const std::shared_ptr<Device>& replica : target.replicas) info.replicas.push_back(replica->name());
  return info;
}

std::vector<LinkStats> LinkStats::of(std::span<const std::shared_ptr<Device>> devices) {
  std::vector<LinkStats> links;
  for (const std::shared_ptr<Device>& device : devices) {
    if (!device->is_remote()) continue;
    const Traffic& traffic = device->traffic();
    links.push_back({.device = device->name(),
                     .runner_bytes = traffic.runner_bytes,
                     .model_bytes = traffic.model_bytes,
                     .sample_bytes = traffic.sample_bytes,
                     .unstored_bytes = traffic.memory_bytes,
                     .reconnects = traffic.reconnects});
  }
  return links;
}

}  // namespace edgewise
