#include "devices/qemu.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "devices/local.h"

namespace edgewise {
namespace {

struct Architecture {
  std::string_view name;  // of its preset
  std::string_view emulator;
};

constexpr Architecture kAarch64{"aarch64", "qemu-aarch64"}, kArmv7{"armv7", "qemu-arm"},
    kX86{"x86_64", "qemu-x86_64"};

#if defined(__aarch64__)
constexpr const Architecture* kOwnArchitecture = &kAarch64;
#elif defined(__arm__)
constexpr const Architecture* kOwnArchitecture = &kArmv7;
#else
constexpr const Architecture* kOwnArchitecture = &kX86;
#endif

// Every emulator has a `max`. Here it is AArch64's.
const Architecture& architecture_of(std::string_view cpu) {
  constexpr std::string_view kArmv7Cores[] = {"cortex-a7", "cortex-a8", "cortex-a9", "cortex-a15"};
  if (std::ranges::count(kArmv7Cores, cpu) > 0) return kArmv7;
  if (cpu.starts_with("cortex-") || cpu.starts_with("neoverse-") || cpu == "a64fx" || cpu == "max")
    return kAarch64;
  return kX86;
}

// Asks the emulator, since its list grows with each version. The shell's command holds no text of the user's.
Result<void> require_cpu(const Architecture& architecture, const std::string& cpu) {
  std::FILE* pipe = popen(fmt::format("{} -cpu help 2>/dev/null", architecture.emulator).c_str(), "re");
  if (!pipe) return device_failure("cannot start {}", architecture.emulator);
  std::stringstream listing;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) listing.put(static_cast<char>(c));
  if (const int status = pclose(pipe); WIFEXITED(status) && WEXITSTATUS(status) >= 126) {
    return device_failure("{} is not installed", architecture.emulator).hint("install the package qemu-user");
  }
  for (std::string word; listing >> word;) {
    if (word == cpu) return {};
  }
  return invalid("qemu has no CPU named '{}'", cpu)
      .hint("try cortex-a53, cortex-a76, max, cortex-a7 or Nehalem; {} -cpu help lists more",
            architecture.emulator);
}

class QemuDevice : public Device {
 public:
  QemuDevice(std::string_view address, std::vector<std::string> command)
      : address_(address), command_(std::move(command)) {}

  std::string name() const override { return address_; }
  bool is_emulated() const override { return true; }
  Result<std::unique_ptr<RunnerProcess>> start_runner() const override {
    return RunnerProcess::start(command_);
  }

 private:
  std::string address_;
  std::vector<std::string> command_;
};

Result<std::shared_ptr<Device>> open_emulator(std::string_view address) {
  const std::string model(address.substr(address.find("://") + 3));
  const std::string cpu = model.substr(0, model.find(','));
  const Architecture& architecture = architecture_of(cpu);
  EW_TRY(require_cpu(architecture, cpu));

  const bool own = &architecture == kOwnArchitecture;
  const Path runner =
      EW_TRY(beside_program(own ? "edgewise-runner" : fmt::format("edgewise-runner-{}", architecture.name)));
  if (std::error_code error; !std::filesystem::is_regular_file(runner, error)) {
    return device_failure("{} is missing", runner.string())
        .hint("{}", own ? "keep it in the same folder as edgewise"
                        : fmt::format("scripts/build {} makes it", architecture.name));
  }
  return std::shared_ptr<Device>(std::make_shared<QemuDevice>(
      address, std::vector<std::string>{std::string(architecture.emulator), "-cpu", model, runner.string()}));
}

}  // namespace

Result<std::shared_ptr<Device>> open_qemu_device(std::string_view address) {
  return open_emulator(address).within("device '{}'", address);
}

}  // namespace edgewise
