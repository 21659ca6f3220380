// Prepares ONNX files for other engines. Works on the file's own nodes, even those that we cannot run.
#pragma once

#include <set>

#include "compiler/formats/model_info.h"

namespace edgewise {

struct FixedOnnx {
  std::string bytes;
  std::vector<Port> inputs, outputs;
  bool has_dynamic_outputs = false;  // some output shapes depend on the data, and are empty here
};

// One file, whose inputs have fixed sizes. Its nodes are the model's own, unless it has to be cut, pinned,
// translated or joined with its weights.
Result<FixedOnnx> fixed_onnx(const Model& model, const ImportOptions& options);

// The operator types in the main graph.
std::set<std::string> operator_types(const Model& model);

// Replaces each int8 initializer under a DequantizeLinear by float weights and a QuantizeLinear, with the
// same results.
Result<std::string> with_weights_in_float(const Model& model);

// Hides the input shapes of these nodes behind a Reshape with an overridable shape. An execution provider
// that needs static shapes must then leave the nodes to another. `nodes` point into `info`.
Result<std::string> with_sizes_hidden(const Model& model, const ModelInfo& info,
                                      const std::vector<const ModelInfo::Node*>& nodes);

// What an ONNX Runtime execution provider compiled, if the model is a single EPContext node.
struct CompiledContext {
  std::string bytes, sdk_version;
};
std::optional<CompiledContext> compiled_context(const Model& model);

}  // namespace edgewise
