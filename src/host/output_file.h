#pragma once

#include "base/file.h"

namespace edgewise {

// Absolute, with links followed. "new/../model.onnx" names nothing yet, but will once its folder is made.
Path resolved_path(const Path& path);

// Refuses, ahead of slow work, a file that is one of `inputs` or plainly cannot be written.
Result<void> check_output(const Path& output, std::span<const Path> inputs);

}  // namespace edgewise
