#include "targets/devices/local.h"

#include <algorithm>
#include <sstream>

#include "runner/machine.h"

namespace edgewise {
namespace {

// A runner on this machine, under an emulator or none. It is a process of its own even here, so that memory
// is measured as on a device and a crash is an error like any other.
Result<Routes> host_route(std::string_view abi, const std::vector<std::string>& emulator,
                          const DeviceSettings& settings) {
  if (!settings.soc.empty() || !settings.abi.empty() || !settings.launcher.empty())
    return cannot_apply("--soc, --abi and --launcher");
  const Path runner = EW_TRY(device_program(abi));
  const auto start = [runner, emulator](Traffic& /*traffic*/) -> Result<StartedRunner> {
    std::unique_ptr<Process> process = EW_TRY(Process::start(
        Launch{.argv = emulator, .errors = Launch::Stderr::kInherited}.with({runner.string()})));
    const FileBytes file = EW_TRY(FileBytes::open(runner));
    return StartedRunner{
        std::move(process),
        {.key = Hash::of(file.bytes()), .is_emulated = !emulator.empty(), .launcher = emulator}};
  };
  return Routes{{start}};
}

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

Result<Path> beside_program(std::string_view name) {
  std::error_code error;
  const Path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return device_failure("cannot find this program's folder: {}", error.message());
  return program.parent_path() / name;
}

Result<Path> device_program(std::string_view abi, std::string_view program) {
  const bool is_own = abi == runner::kOwnAbi;
  Path path = EW_TRY(beside_program(is_own ? std::string(program) : fmt::format("{}-{}", program, abi)));
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) return path;
  return device_failure("{} is missing", path.string())
      .hint("{}", is_own ? "keep it in the same folder as edgewise"
                         : fmt::format("in edgewise's source folder, scripts/build {} makes it", abi));
}

Result<Routes> local_routes(std::string_view /*location*/, const DeviceSettings& settings) {
  return host_route(runner::kOwnAbi, {}, settings);
}

// qemu://CPU: a runner under qemu's user-mode emulation of that CPU, which may carry qemu's options, as in
// cortex-a15,neon=off. It shows which kernels the CPU gets and what they compute, and nothing about speed.
Result<Routes> qemu_routes(std::string_view location, const DeviceSettings& settings) {
  const std::string cpu(location.substr(0, location.find(',')));
  const auto [abi, emulator] = architecture_of(cpu);
  EW_TRY(require_cpu(emulator, cpu, settings.silence_limit));
  return host_route(abi, {emulator, "-cpu", std::string(location)}, settings);
}

}  // namespace edgewise
