// The device's own ONNX Runtime, through its C API.
#pragma once

#include <onnxruntime_c_api.h>

#include "base/shared_library.h"
#include "runner/engine.h"
#include "runner/onnxruntime_messages.h"

namespace edgewise::runner {

struct OnnxRuntime {
  OnnxLibrary library;
  SharedLibrary code;
  const OrtApi* api;
  // The minor version of the library or of our header, whichever is older. `api` ends with that one's
  // functions.
  uint32_t api_version;

  static Result<OnnxRuntime> find(const FindLibrary& request);

  // Turns the status that an API function returned into a Result, and releases it.
  Result<void> check(OrtStatus* status) const;
};

inline constexpr std::string_view kProviderSuffix = "ExecutionProvider";

inline std::string without_suffix(std::string_view provider) {
  return std::string(provider.substr(0, provider.rfind(kProviderSuffix)));
}

// Appends the request's execution providers. One that is unavailable is an error.
Result<void> append_providers(const OnnxRuntime& runtime, const LoadOnnx& request, OrtEnv* environment,
                              OrtSessionOptions* options);

// Each node's execution provider, or nothing before 1.24. The session needs kRecordPlacement set.
inline constexpr const char* kRecordPlacement = "session.record_ep_graph_assignment_info";
Result<std::optional<std::vector<PlacedNode>>> placement_of(const OnnxRuntime& runtime,
                                                            const OrtSession* session);

// Puts the session in `executor`, which `runtime` must outlive.
Result<LoadedOnnx> load_onnx(const OnnxRuntime& runtime, const LoadOnnx& request,
                             std::unique_ptr<Executor>& executor);

}  // namespace edgewise::runner
