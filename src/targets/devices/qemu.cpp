// qemu://CPU: a runner under qemu's user-mode emulation of that CPU, which may carry qemu's options, as in
// cortex-a15,neon=off. It shows which kernels the CPU gets and what they compute, and nothing about speed.
#include <algorithm>
#include <sstream>

#include "targets/devices/local.h"

namespace edgewise {
namespace {

struct Architecture {
  const char *abi, *emulator;
};

// Every emulator has a `max`. Here it is AArch64's.
Architecture architecture_of(std::string_view cpu) {
  constexpr std::string_view kArmv7Cores[] = {"cortex-a7", "cortex-a8", "cortex-a9", "cortex-a15"};
  if (std::ranges::count(kArmv7Cores, cpu) > 0) return {"armv7", "qemu-arm"};
  if (cpu.starts_with("cortex-") || cpu.starts_with("neoverse-") || cpu == "a64fx" || cpu == "max")
    return {"aarch64", "qemu-aarch64"};
  return {"x86_64", "qemu-x86_64"};
}

// Asks the emulator, since its list grows with each version.
Result<void> require_cpu(const char* emulator, const std::string& cpu, double max_seconds) {
  if (!is_on_path(emulator))
    return device_failure("{} is not installed", emulator).hint("install the package qemu-user");
  // Some versions exit with 1 after the list.
  std::istringstream listing(
      EW_TRY(output_of({{"/bin/sh", "-c", "\"$0\" -cpu help; true", emulator}}, max_seconds)));
  for (std::string word; listing >> word;) {
    if (word == cpu) return {};
  }
  return invalid("qemu has no CPU named '{}'", cpu)
      .hint("try cortex-a53, cortex-a76, max, cortex-a7 or Nehalem; {} -cpu help lists more", emulator);
}

}  // namespace

Result<std::vector<NamedRoute>> qemu_routes(std::string_view location, const DeviceSettings& settings) {
  const std::string cpu(location.substr(0, location.find(',')));
  const auto [abi, emulator] = architecture_of(cpu);
  EW_TRY(require_cpu(emulator, cpu, settings.silence_limit));
  return host_route(abi, {emulator, "-cpu", std::string(location)}, settings);
}

}  // namespace edgewise
