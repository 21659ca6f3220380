#pragma once

#include "targets/backends/common/profile.h"

namespace edgewise {

// ONNX Runtime's profile: each node's median time, with its execution provider as its kernel.
Result<TimedSteps> read_onnxruntime_profile(std::string_view json);

}  // namespace edgewise
