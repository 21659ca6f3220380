#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// The device's own ONNX Runtime, with any of its execution providers.
const Backend& onnxruntime_backend();

}  // namespace edgewise
