#include "targets/backends/common/dynamic_runner.h"

#include "targets/devices/local.h"

namespace edgewise {
namespace {

constexpr const char* kDynamicRunner = "edgewise-dynamic";

}  // namespace

Result<DynamicRunner> DynamicRunner::for_device(const Device& device) {
  const runner::Machine& machine = device.machine();
  const Result<Path> program =
      runner_for((machine.is_android ? "android-" : "") + machine.abi, kDynamicRunner);
  if (program.ok()) return DynamicRunner{*program, device.is_remote(), device.emulator()};
  if (!machine.is_android) return program.error();
  return device_failure("on Android, this back end needs a runner that is built with the Android NDK")
      .hint("set ANDROID_NDK to its folder, and run scripts/build android-{}", machine.abi);
}

Result<std::unique_ptr<RemoteFolder>> DynamicRunner::start(Connection& link) const {
  std::unique_ptr<RemoteFolder> bench = EW_TRY(RemoteFolder::open(link));
  std::vector<std::string> words = emulator;
  words.push_back(is_remote ? fmt::format("./{}", kDynamicRunner) : program.string());
  if (is_remote)
    EW_TRY(bench->put(kDynamicRunner, EW_TRY(FileBytes::open(program)).bytes(), Blob::Kind::kRunner));
  EW_TRY(bench->post(runner::Become{0, words})());
  return bench;
}

}  // namespace edgewise
