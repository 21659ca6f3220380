#include "devices/local.h"

#include "base/file.h"

namespace edgewise {
namespace {

class LocalDevice : public Device {
 public:
  explicit LocalDevice(Path runner) : runner_(std::move(runner)) {}

  std::string name() const override { return "local"; }

  Result<std::unique_ptr<RunnerProcess>> start_runner() const override {
    auto process = RunnerProcess::start({runner_.string()});
    if (!process.ok()) return process.error().hint("keep edgewise-runner in the same folder as edgewise");
    return process;
  }

 private:
  Path runner_;
};

}  // namespace

Result<std::shared_ptr<Device>> open_local_device(std::string_view /*address*/) {
  return std::shared_ptr<Device>(std::make_shared<LocalDevice>(EW_TRY(beside_program("edgewise-runner"))));
}

Result<Path> beside_program(std::string_view name) {
  std::error_code error;
  const Path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return device_failure("cannot find this program's folder: {}", error.message());
  return program.parent_path() / name;
}

}  // namespace edgewise
