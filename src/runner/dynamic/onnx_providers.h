#pragma once

#include "runner/dynamic/onnx_runtime.h"

namespace edgewise::runner {

// Appends the request's execution providers. One that is unavailable is an error.
Result<void> append_providers(const OnnxRuntime& runtime, const LoadOnnx& request, OrtEnv* environment,
                              OrtSessionOptions* options);

// Each node's execution provider, or nothing before 1.24. The session needs kRecordPlacement set.
inline constexpr const char* kRecordPlacement = "session.record_ep_graph_assignment_info";
Result<std::optional<std::vector<PlacedNode>>> placement_of(const OnnxRuntime& runtime,
                                                            const OrtSession* session);

}  // namespace edgewise::runner
