// A route is one way to start a runner on a machine. Each kind is a file, and a row in address.cpp.
#pragma once

#include <atomic>
#include <functional>

#include "base/serializer.h"
#include "host/process.h"
#include "targets/devices/settings.h"

namespace edgewise {

// What has crossed a device's connections, in total. Any thread may read it.
struct Traffic {
  std::atomic<int64_t> runner_bytes = 0, model_bytes = 0, sample_bytes = 0;  // sent
  std::atomic<int64_t> memory_bytes = 0;  // the part of those that the store had no room for
  std::atomic<int64_t> reconnects = 0;
};

struct RunnerInfo {
  Hash key;                                // of the runner's file
  std::string folder;                      // ours on the device; empty to store nothing there
  std::vector<std::string> other_folders;  // ours too, from earlier connections
  std::string soc;                         // where the route knows better than the runner
  bool is_emulated = false;
  std::vector<std::string> launcher;  // the command before the runner's path
};

struct StartedRunner {
  std::unique_ptr<Process> process;  // whose stdin and stdout are the runner's
  RunnerInfo info;
};

struct Route {
  // Starts a runner. An error is transient where the device has been reached before, and may come back.
  std::function<Result<StartedRunner>(Traffic& traffic)> start;
  bool is_remote = false, is_adb = false;
  std::string name;              // empty for the address as the user wrote it
  std::string resolved_address;  // what the name stands for, which tells two devices of one name apart
};
using Routes = std::vector<Route>;

// For an option that a kind of device cannot take. It would change what is measured, so it is never ignored.
inline Error cannot_apply(std::string_view options) {
  return invalid("{} cannot apply to it", options)
      .hint("give that to another device alone, as in ADDRESS?NAME=VALUE");
}

// `location` is what follows "://", and usually names one device. These functions start no runner.
Result<Routes> local_routes(std::string_view location, const DeviceSettings& settings);
Result<Routes> qemu_routes(std::string_view location, const DeviceSettings& settings);
Result<Routes> ssh_routes(std::string_view location, const DeviceSettings& settings);
Result<Routes> adb_routes(std::string_view location, const DeviceSettings& settings);
Result<Routes> cluster_routes(std::string_view location, const DeviceSettings& settings);

struct AdbEntry {
  std::string serial, state;  // "device" when it is ready
};

// What the adb server lists, in order of serial.
Result<std::vector<AdbEntry>> adb_entries(const DeviceSettings& settings);

}  // namespace edgewise
