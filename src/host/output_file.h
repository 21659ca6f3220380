#pragma once

#include "base/file.h"

namespace edgewise {

// Refuses, ahead of slow work, a file that is one of `inputs` or plainly cannot be written.
Result<void> check_output(const Path& output, std::span<const Path> inputs);

}  // namespace edgewise
