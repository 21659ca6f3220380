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
  std::string_view flag;  // by which tf2onnx takes `path`
  Path path;
  std::vector<Path> files;           // all that it is made of, in a fixed order
  std::vector<std::string> options;  // what else tf2onnx has to be told
};

// By contents, not by extension.
std::optional<TensorFlowModel> recognize_tensorflow(const Path& path);

// Where convert_with_tf2onnx() keeps its result.
Result<Path> converted_path(const TensorFlowModel& model);

// The cached ONNX file. Where tf2onnx is not installed, the error gives the command to run.
Result<Path> convert_with_tf2onnx(const TensorFlowModel& model, const Progress& progress);

}  // namespace edgewise::formats
