#pragma once

#include "targets/backends/common/remote_folder.h"

namespace edgewise {

// edgewise-dynamic, the runner that can load a device's own libraries, as built for one kind of device.
struct DynamicRunner {
  Path program;  // on this machine
  bool is_remote = false;
  std::vector<std::string> emulator;

  static Result<DynamicRunner> for_device(const Device& device);
  // An engine that it answers for.
  Result<std::unique_ptr<RemoteFolder>> start(Connection& link) const;
};

}  // namespace edgewise
