// Settles the types of a model's inputs, from what the model declares and what the user asks for.
#pragma once

#include <optional>

#include "formats/onnx/source.h"

namespace edgewise::formats {

// Without the weights that old files list among them.
std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& graph);

// Refuses options that name an input which the model lacks.
Result<void> check_input_names(const onnx::GraphProto& graph, const ImportOptions& options);

struct ResolvedInput {
  std::string name;
  TensorType type;
  std::optional<Tensor> pinned;
};

// Symbolic dimensions of one name have one size, so fixing it on one input fixes it on all.
Result<std::vector<ResolvedInput>> resolve_inputs(std::span<const onnx::ValueInfoProto* const> inputs,
                                                  const ImportOptions& options);

}  // namespace edgewise::formats
