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

  // `workbook_library` is the file that writes .xlsx.
  void check_installation(const char* workbook_library);
  void check_device(const std::shared_ptr<Device>& device, const BackendChoices& choices);
};

}  // namespace edgewise
