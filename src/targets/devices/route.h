// A route is one way to start a runner on a machine. Each kind is a file, and a row in address.cpp.
#pragma once

#include <atomic>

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

class Route {
 public:
  virtual ~Route() = default;

  virtual bool is_remote() const { return false; }
  virtual bool is_adb() const { return false; }
  // An error is transient where the device has been reached before, and may come back.
  virtual Result<StartedRunner> start(Traffic& traffic) = 0;
};

struct NamedRoute {
  std::string name;  // empty for the address as the user wrote it
  std::shared_ptr<Route> route;
  std::string resolved_address;  // what the name stands for, which tells two devices of one name apart
};

// For an option that a kind of device cannot take. It would change what is measured, so it is never ignored.
inline Error cannot_apply(std::string_view options) {
  return invalid("{} cannot apply to it", options)
      .hint("give that to another device alone, as in ADDRESS?NAME=VALUE");
}

// `location` is what follows "://", and usually names one device. These functions start no runner.
Result<std::vector<NamedRoute>> local_routes(std::string_view location, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> qemu_routes(std::string_view location, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> ssh_routes(std::string_view location, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> adb_routes(std::string_view location, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> cluster_routes(std::string_view location, const DeviceSettings& settings);

struct AdbEntry {
  std::string serial, state;  // "device" when it is ready
};

// What the adb server lists, in order of serial.
Result<std::vector<AdbEntry>> adb_entries(const DeviceSettings& settings);

}  // namespace edgewise
