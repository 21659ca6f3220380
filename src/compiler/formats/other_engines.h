// ONNX files for other people's engines. These work on the file's own nodes, so they need not be ones that we
// can run.
#pragma once

#include <set>

#include "compiler/formats/survey.h"

namespace edgewise {

struct FixedOnnx {
  std::string bytes;
  std::vector<Port> inputs, outputs;
  bool has_open_outputs = false;  // the data decides some of their shapes, which are then empty here
};

// One file, whose inputs have fixed sizes. Its nodes are the model's own, unless it has to be cut, pinned,
// translated or joined with its weights.
Result<FixedOnnx> fixed_onnx(const Model& model, const ImportOptions& options);

// Of its top graph.
std::set<std::string> operator_types(const Model& model);

// Each int8 constant that DequantizeLinear reads becomes the floats that it stands for and a QuantizeLinear.
// The numbers stay the same.
Result<std::string> with_weights_in_float(const Model& model);

// Hides the sizes of what these nodes read from any compiler, by way of a Reshape that a caller could
// override. One that needs fixed shapes must then leave the nodes to another. `nodes` are from `survey`.
Result<std::string> with_sizes_hidden(const Model& model, const Survey& survey,
                                      const std::vector<const Survey::Node*>& nodes);

// What a provider of ONNX Runtime compiled, where the model is nothing but that.
struct CompiledContext {
  std::string bytes, sdk_version;
};
std::optional<CompiledContext> compiled_context(const Model& model);

}  // namespace edgewise
