#pragma once

#include "runner/dynamic/onnx_runtime.h"
#include "runner/engine.h"

namespace edgewise::runner {

// The engine adopts the session, which `runtime` must outlive.
Result<LoadedOnnx> load_onnx(const OnnxRuntime& runtime, const LoadOnnx& request, Engine& engine);

}  // namespace edgewise::runner
