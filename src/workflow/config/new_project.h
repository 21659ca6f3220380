// The files that `init` writes.
#pragma once

#include "workflow/config/project.h"

namespace edgewise {

inline constexpr std::string_view kProjectSchemaName = "edgewise.schema.json";

// Paths are from the folder of the file to be written.
struct NewProject {
  struct Input {
    std::string name;
    std::vector<std::string> dimensions;
  };

  std::string name, path, sha256;
  bool needs_checksum = false;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::string data, calibration, preprocess, decoder;  // each may be empty
  std::vector<std::string> devices;
};

// With the keys that most projects need, in comments where there is no value for them.
std::string commented_project(const NewProject& project);

}  // namespace edgewise
