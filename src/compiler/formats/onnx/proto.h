// Adds to ONNX messages, for the writer, the Caffe importer and the edits that other engines need.
#pragma once

#include <string>
#include <variant>

#include "base/tensor.h"

namespace onnx {
class GraphProto;
class ValueInfoProto;
}  // namespace onnx

namespace edgewise::formats {

using Name = std::string;  // of a tensor in an ONNX graph; empty for an absent input
using Names = std::vector<Name>;
using AttributeValue =
    std::variant<int64_t, float, std::string, Shape, std::vector<float>, std::vector<std::string>>;
using NodeAttributes = std::vector<std::pair<std::string, AttributeValue>>;

void append_node(onnx::GraphProto& graph, std::string_view op_type, const std::string& name,
                 const Names& inputs, const Names& outputs, const NodeAttributes& attributes = {});
void append_initializer(onnx::GraphProto& graph, const Name& name, const Tensor& tensor);
// Sets the name, the element type and the shape.
void declare_port(onnx::ValueInfoProto& proto, const Port& port);

}  // namespace edgewise::formats
