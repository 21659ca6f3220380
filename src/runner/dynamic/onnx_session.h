#pragma once

#include "runner/dynamic/onnx_runtime.h"
#include "runner/executor.h"

namespace edgewise::runner {

// Fills in `loaded`. `runtime` must outlive the session.
Result<std::unique_ptr<Executor>> load_onnx_session(const OnnxRuntime& runtime, const LoadOnnx& request,
                                                    LoadedOnnx& loaded);

}  // namespace edgewise::runner
