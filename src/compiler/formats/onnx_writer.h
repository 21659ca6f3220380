#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace edgewise {

struct OnnxOptions {
  // Makes the first dimension of inputs and outputs symbolic. Only for a model whose batch can be dynamic.
  bool dynamic_batch = false;
  // The external data file. It is used past 2 GiB, or always with `always_external`.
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
