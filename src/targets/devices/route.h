// A route is one way to start a runner on a machine. Each kind is a file, and a row in address.cpp.
#pragma once

#include <atomic>

#include "base/file.h"
#include "base/hash.h"
#include "host/process.h"
#include "targets/devices/settings.h"

namespace edgewise {

// What has crossed a device's links, over all of them. Any thread may read it.
struct Traffic {
  std::atomic<int64_t> runner_bytes = 0, model_bytes = 0, sample_bytes = 0;  // sent
  std::atomic<int64_t> memory_bytes = 0;  // of those, what the store had no room for
  std::atomic<int64_t> reconnects = 0;
};

struct StartedRunner {
  std::unique_ptr<Process> process;        // whose stdin and stdout are the runner's
  Hash key;                                // of the runner's file
  std::string folder;                      // ours on the device; empty to keep nothing there
  std::vector<std::string> other_folders;  // of ours, which were in use at other times
  std::string soc;                         // where the route knows better than the runner
  bool is_emulated = false;                // its results are then its CPU's, but its times and memory are not
  std::vector<std::string> launcher;       // the words before the runner's path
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
  std::string resolved_address;  // what the name stands for, which tells two boards of one name apart
};

// Such an option changes what is measured, so it is never just ignored.
inline Error cannot_apply(std::string_view options) {
  return invalid("{} cannot apply to it", options)
      .hint("give that to another device alone, as in ADDRESS?NAME=VALUE");
}

// `place` is what follows "://". Most name one device. None of these starts a runner.
Result<std::vector<NamedRoute>> local_routes(std::string_view place, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> qemu_routes(std::string_view place, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> ssh_routes(std::string_view place, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> adb_routes(std::string_view place, const DeviceSettings& settings);
Result<std::vector<NamedRoute>> cluster_routes(std::string_view place, const DeviceSettings& settings);

}  // namespace edgewise
