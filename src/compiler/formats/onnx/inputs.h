// Resolves a model's inputs and outputs, from the model's declarations and the user's options.
#pragma once

#include <optional>

#include "compiler/formats/onnx/source.h"

namespace edgewise::formats {

// Some exporters write a dynamic dimension as -1.
inline bool is_fixed(const onnx::TensorShapeProto::Dimension& dim) {
  return dim.has_dim_value() && dim.dim_value() >= 0;
}
// Each dimension as a number, a name or "?".
std::vector<std::string> declared_dimensions(const onnx::TensorShapeProto& shape);

// The graph's inputs, without the initializers that old files list among them.
std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& graph);

std::vector<std::string> input_names(const onnx::GraphProto& graph);
std::vector<std::string> output_names(const onnx::GraphProto& graph);

// Refuses options that name an input which the model lacks.
Result<void> check_input_names(const onnx::GraphProto& graph, const ImportOptions& options);

struct ResolvedInput {
  std::string name;
  TensorType type;
  std::optional<Tensor> pinned;
};

// Symbolic dimensions of one name share a size, across all inputs. Each input can fail on its own.
Result<std::vector<Result<ResolvedInput>>> resolve_inputs(std::span<const onnx::ValueInfoProto* const> inputs,
                                                          const ImportOptions& options);

// Whether neither the model nor the user fixes all the input's sizes.
bool has_dynamic_shape(const onnx::ValueInfoProto& input, const ImportOptions& options);

// Refuses to cut a graph at a name that none of its tensors has, and says what may have been meant.
Result<void> check_cut(const onnx::GraphProto& graph, std::span<const std::string> names);

}  // namespace edgewise::formats
