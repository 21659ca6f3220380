// A back end that a project file describes: any vendor's runner that reads and writes raw tensor files.
#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// docs/backends.md says what each key means, and which {placeholders} it takes.
struct CommandTemplate {
  std::string name;
  Path project;                    // the file's folder
  std::vector<std::string> build;  // empty to run the ONNX file itself
  std::string extension, quant_target = "cpu";
  std::vector<Path> send;
  std::vector<std::string> run;
  std::string input = "input_{sample}_{index}.raw", output = "output_{sample}_{index}.raw";
  std::string latency, latency_unit = "ms";
};

// Refuses a template that could not work, with an error that starts with the key at fault. See custom/.
Result<std::shared_ptr<const Backend>> backend_from(CommandTemplate commands);

}  // namespace edgewise
