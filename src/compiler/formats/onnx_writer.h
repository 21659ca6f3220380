#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace edgewise {

struct OnnxOptions {
  // Leave the first dimension of inputs and outputs symbolic. Only for a model where has_open_batch() holds.
  bool open_batch = false;
  // The name of the file beside the model that takes its weights, past 2 GiB or else always.
  std::string data_file;
  bool always_external = false;
  std::vector<std::pair<std::string, std::string>> metadata;
};

struct OnnxFiles {
  std::string model;
  std::vector<Tensor> data;  // the parts of the data file, if there is to be one
};

// The bytes of a standard ONNX file, at the lowest opset from 13 up that holds the graph. The graph must be
// as imported or as a recipe leaves it, and not yet compiled. The same graph always gives the same bytes.
Result<OnnxFiles> serialize_onnx(const Graph& graph, const OnnxOptions& options = {});

}  // namespace edgewise
