#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// What every vendor's back end starts from: the model as one ONNX file with fixed inputs.
Result<Artifact> build_onnx(const Model& model, const BuildOptions& options);

// The name that such a file has on a device.
inline constexpr const char* kOnnxName = "model.onnx";

inline Result<Model> model_in(const Artifact& artifact) {
  return Model::parse(artifact.file, kOnnxName, "its ONNX file");
}

}  // namespace edgewise
