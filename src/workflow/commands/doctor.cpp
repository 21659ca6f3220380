#include "workflow/commands/commands.h"

#include <unistd.h>

#include "base/environment.h"
#include "base/private_files.h"
#include "base/shared_library.h"
#include "host/process.h"
#include "host/python.h"
#include "host/sha256.h"
#include "targets/devices/address.h"
#include "targets/devices/local.h"
#include "workflow/commands/setup.h"

namespace edgewise {
namespace {

template <class T>
Result<std::string> if_ok(const Result<T>& result, std::string detail = "") {
  return result.ok() ? Result(std::move(detail)) : result.error();
}

Error not_installed(std::string_view what, std::string_view package) {
  return device_failure("{} is not installed", what).hint("on Debian, apt install {}", package);
}

Result<std::string> find_program(std::string_view program, std::string_view package) {
  if (const std::optional<Path> path = find_on_path(program)) return path->string();
  return not_installed(program, package);
}

Result<std::string> find_library(const char* file, std::string_view package) {
  return SharedLibrary::open(file).ok() ? Result<std::string>(file) : not_installed(file, package);
}

Result<std::string> find_runners(const std::string& abi) {
  if (!abi.starts_with("android")) EW_TRY(device_program(abi));  // Android runs Linux's
  EW_TRY(device_program(abi, "edgewise-dynamic"));
  return if_ok(device_program(abi, kRuntimeObject));
}

Result<std::string> find_cache() {
  const Path folder = EW_TRY(cache_folder("")).parent_path();
  create_private_folders(folder);
  if (is_folder(folder) && access(folder.c_str(), W_OK) == 0) return folder.string();
  return invalid("{} cannot be written", folder.string()).hint("set EDGEWISE_CACHE to a folder that can");
}

Result<std::string> find_tf2onnx() {
  const auto ended =
      EW_TRY(run_python({"-c", "from importlib.util import find_spec; assert find_spec('tf2onnx')"}));
  if (ended && ended->status == 0) return std::string();
  return device_failure("{} has no tf2onnx", python_argv({})[0]).hint("pip install tensorflow tf2onnx");
}

void check_installation(std::vector<Readiness::Check>& checks, const char* workbook_library) {
  const auto add = [&](std::string name, Result<std::string> found) {
    checks.push_back({"", std::move(name), std::move(found)});
  };
  add("cache", find_cache());
  for (const char* abi : {"x86_64", "aarch64", "armv7"})
    add(fmt::format("runners-{}", abi), find_runners(abi));
  add("runners-android", find_runners("android-aarch64"));
  add("ssh", find_program("ssh", "openssh-client"));
  add("adb", find_program("adb", "adb"));
  add("qemu", find_program("qemu-aarch64", "qemu-user"));
  add("cluster", if_ok(kClusterExtra.check()));
  add("checksums", if_ok(sha256_of("")));
  add("downloads", find_library("libcurl.so.4", "libcurl4"));
  add("workbooks", find_library(workbook_library, "libxlsxwriter4"));
  add("shards", if_ok(kShardsExtra.check()));
  add("tensorflow", find_tf2onnx());
}

void check_device(std::vector<Readiness::Check>& checks, const std::shared_ptr<Device>& device,
                  const BackendOptionValues& flags) {
  for (const Backend* backend : backends()) {
    const Result<Target> target = Target::probe(device, *backend, {.flags = flags});
    const auto detail = [](const Target& found) {
      return found.tool.empty() ? fmt::format("{}, with {}", found.cpu, name_of(found.isa)) : found.tool;
    };
    checks.push_back({device->name(), backend->name, if_ok(target, target.ok() ? detail(*target) : "")});
  }
}

}  // namespace

// Nobody needs everything, so only what was asked for decides whether anything is missing.
Result<Readiness> run_doctor(const TargetConfig& target, const char* workbook_library,
                             const Observer& observer) {
  const bool lists_all = target.devices.empty();
  Readiness readiness;
  check_installation(readiness.checks, workbook_library);

  for (const std::string& address :
       lists_all ? EW_TRY(known_addresses(target.device_flags, observer.notice)) : target.devices) {
    EW_TRY(is_device_address(address));  // before a password could be printed
    const auto devices = open_address(address, target, observer.notice);
    if (!devices.ok()) {
      readiness.checks.push_back({address, "link", devices.error()});
      readiness.lacks_required |= !lists_all || address == "local";
      continue;
    }
    for (const std::shared_ptr<Device>& device : *devices)
      check_device(readiness.checks, device, target.engine.flags);
  }
  for (const Readiness::Check& check : readiness.checks)
    readiness.lacks_required |= !check.found.ok() && std::ranges::count(target.backends, check.name) > 0;
  return readiness;
}

}  // namespace edgewise
