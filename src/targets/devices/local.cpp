#include "targets/devices/local.h"

#include "runner/machine.h"

namespace edgewise {
namespace {

class LocalRoute : public Route {
 public:
  LocalRoute(Path runner, std::vector<std::string> emulator)
      : runner_(std::move(runner)), emulator_(std::move(emulator)) {}

  Result<StartedRunner> start(Traffic& /*traffic*/) override {
    std::unique_ptr<Process> process = EW_TRY(Process::start(
        Launch{.argv = emulator_, .errors = Launch::Stderr::kInherited}.with({runner_.string()})));
    const FileBytes file = EW_TRY(FileBytes::open(runner_));
    return StartedRunner{
        std::move(process),
        {.key = Hash::of(file.bytes()), .is_emulated = !emulator_.empty(), .launcher = emulator_}};
  }

 private:
  Path runner_;
  std::vector<std::string> emulator_;
};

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

Result<std::vector<NamedRoute>> host_route(std::string_view abi, const std::vector<std::string>& emulator,
                                           const DeviceSettings& settings) {
  if (!settings.soc.empty() || !settings.abi.empty() || !settings.launcher.empty())
    return cannot_apply("--soc, --abi and --launcher");
  const Path runner = EW_TRY(device_program(abi));
  return std::vector<NamedRoute>{{"", std::make_shared<LocalRoute>(runner, emulator)}};
}

Result<std::vector<NamedRoute>> local_routes(std::string_view /*location*/, const DeviceSettings& settings) {
  return host_route(runner::kOwnAbi, {}, settings);
}

}  // namespace edgewise
