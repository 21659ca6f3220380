// What `edgewise doctor` looks for. Each check is the very call that real work would make.
#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

struct Readiness {
  struct Check {
    std::string device;  // empty for the installation
    std::string name;
    Result<std::string> found;
  };
  std::vector<Check> checks;

  bool lacks_required = false;  // a device or a back end that was asked for
};

}  // namespace edgewise
