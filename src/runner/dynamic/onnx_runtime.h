// The device's own ONNX Runtime, through its C API.
#pragma once

#include <onnxruntime_c_api.h>

#include "base/shared_library.h"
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

}  // namespace edgewise::runner
