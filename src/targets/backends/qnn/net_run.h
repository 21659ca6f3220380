// The QNN SDK's qnn-net-run, which runs a context binary on a phone without our dynamic runner.
#pragma once

#include "targets/backends/common/tool_engine.h"

namespace edgewise {

struct NetRun {
  Tool tool;
  std::string version;
  std::string performance_mode;
  bool shares_buffers = false;

  // The SDK's libraries and qnn-profile-viewer lie beside the program.
  static Result<NetRun> find(Device& device, const BackendOptionValues& flags);

  Result<std::unique_ptr<Engine>> load(const Artifact& artifact, const FileBytes& context,
                                       Connection& link) const;
};

}  // namespace edgewise
