// TensorFlow, Keras and TFLite models, which tf2onnx converts for us.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/progress.h"

namespace edgewise::formats {

struct TensorFlowModel {
  std::string_view kind;  // "a TFLite model"
  std::string_view flag;  // tf2onnx's flag for `path`
  Path path;
  std::vector<Path> files;           // all of the model's files, in a fixed order
  std::vector<std::string> options;  // further arguments for tf2onnx
};

// Recognizes a model by its contents, not its extension.
std::optional<TensorFlowModel> recognize_tensorflow(const Path& path);

// The path of the cached conversion.
Result<Path> converted_path(const TensorFlowModel& model);

// The cached ONNX file. Where tf2onnx is not installed, the error gives the command to run.
Result<Path> convert_with_tf2onnx(const TensorFlowModel& model, const Progress& progress);

}  // namespace edgewise::formats
