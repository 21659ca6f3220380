// An artifact is the file that a back end runs, such as a plan or a TensorRT engine.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/emit/compile.h"
#include "compiler/formats/model.h"
#include "runner/onnxruntime_messages.h"

namespace edgewise {

// All that is known of an artifact, except its files.
struct ArtifactInfo {
  std::vector<Port> inputs, outputs;
  std::vector<std::string> notes;  // how running the artifact differs from what its model specifies
  // A number format that the engine only emulates, so that the timing says nothing of hardware that has it.
  std::string emulated_format;
  bool has_dynamic_outputs = false;           // the data decides the outputs' shapes
  bool is_fp16 = false;                       // float32 runs as float16
  std::optional<double> build_seconds;        // of a vendor's compiler
  std::vector<runner::PlacedNode> placement;  // each node's execution provider, unless all are on the CPU
  Bytes details;                              // private to the back end
  std::vector<std::pair<std::string, int64_t>> macs_by_processor;  // where steps may fall back to the CPU
};

struct Artifact : ArtifactInfo {
  FileBytes file;
  std::map<std::string, FileBytes> sidecars;  // other files that the compiler gave, by extension

  // A hash of all that decides the outputs.
  Hash key() const;
  // For work that needs static shapes.
  Result<void> check_outputs_fixed() const;
};

// An artifact's other files go under its whole name, so that they replace none of the user's own. Caffe's
// weights must have their network's stem.
inline Path sidecar_path(Path artifact, const std::string& extension) {
  return extension_of(artifact) == ".prototxt" ? artifact.replace_extension(extension)
                                               : artifact += extension;
}

struct ModelOptions {
  ImportOptions import;
  CompileOptions compile;
};

// Our own engines run plans. open_plan() verifies the file, and its errors do not name the file.
Result<Artifact> plan_artifact(const Model& model, const ModelOptions& options);
Result<Artifact> open_plan(const FileBytes& file);

// Vendors' compilers start from one ONNX file whose inputs have static shapes.
Result<Artifact> onnx_artifact(const Model& model, const ModelOptions& options);
inline constexpr const char* kOnnxName = "model.onnx";  // on a device
inline Result<Model> model_in(const Artifact& artifact) {
  return Model::parse(artifact.file, kOnnxName, "its ONNX file");
}

}  // namespace edgewise
