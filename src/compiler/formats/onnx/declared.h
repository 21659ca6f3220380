// The tensor types that a file declares, which are used where they cannot be inferred.
#pragma once

#include <unordered_map>

#include "compiler/formats/model_info.h"
#include "compiler/formats/onnx/source.h"

namespace edgewise::formats {

class DeclaredTypes {
 public:
  // Includes the graph's subgraphs.
  explicit DeclaredTypes(const onnx::GraphProto& graph) { add(graph); }

  // Binds the input's symbolic dimensions to these sizes, throughout the graph.
  void bind(const onnx::ValueInfoProto& input, const Shape& shape);
  // With as much of its dtype and shape as is declared.
  ModelInfo::Value value(const std::string& name) const;
  std::vector<std::string> dimensions(const std::string& name) const;

 private:
  void add(const onnx::GraphProto& graph);
  const onnx::TypeProto::Tensor* find(const std::string& name) const;

  std::unordered_map<std::string_view, const onnx::TypeProto*> types_;  // null where branches disagree
  std::map<std::string, int64_t> sizes_;
};

// For a weight whose elements we cannot read.
ModelInfo::Value unread_weight(const std::string& name, const onnx::TensorProto& tensor);

}  // namespace edgewise::formats
