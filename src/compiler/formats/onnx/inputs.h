// Settles the types of a model's inputs, from what the model declares and what the user asks for.
#pragma once

#include <optional>

#include "compiler/formats/onnx/source.h"

namespace edgewise::formats {

// Some exporters write an open dimension as -1.
inline bool is_fixed(const onnx::TensorShapeProto::Dimension& dim) {
  return dim.has_dim_value() && dim.dim_value() >= 0;
}
// Each as a number, a name or "?".
std::vector<std::string> declared_dimensions(const onnx::TensorShapeProto& shape);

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
// The same, but an input that cannot be settled fails alone.
Result<std::vector<Result<ResolvedInput>>> resolve_each_input(
    std::span<const onnx::ValueInfoProto* const> inputs, const ImportOptions& options);

// Whether neither the model nor the user fixes all the input's sizes.
bool is_left_open(const onnx::ValueInfoProto& input, const ImportOptions& options);

}  // namespace edgewise::formats
