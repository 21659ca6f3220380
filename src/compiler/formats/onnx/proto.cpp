#include "compiler/formats/onnx/proto.h"

#include "compiler/formats/onnx/tensors.h"

namespace edgewise::formats {
namespace {

struct AttributeSetter {
  onnx::AttributeProto& proto;

  void operator()(int64_t value) const {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(value);
  }
  void operator()(float value) const {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(value);
  }
  void operator()(const std::string& value) const {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(value);
  }
  void operator()(const Shape& values) const {
    proto.set_type(onnx::AttributeProto::INTS);
    for (const int64_t value : values) proto.add_ints(value);
  }
  void operator()(const std::vector<float>& values) const {
    proto.set_type(onnx::AttributeProto::FLOATS);
    for (const float value : values) proto.add_floats(value);
  }
  void operator()(const std::vector<std::string>& values) const {
    proto.set_type(onnx::AttributeProto::STRINGS);
    for (const std::string& value : values) proto.add_strings(value);
  }
};

}  // namespace

void append_node(onnx::GraphProto& graph, std::string_view op_type, const std::string& name,
                 const Names& inputs, const Names& outputs, const NodeAttributes& attributes) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(std::string(op_type));
  node.set_name(name);
  for (const Name& input : inputs) node.add_input(input);
  for (const Name& output : outputs) node.add_output(output);
  for (const auto& [key, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(key);
    std::visit(AttributeSetter{attribute}, value);
  }
}

void append_initializer(onnx::GraphProto& graph, const Name& name, const Tensor& tensor) {
  onnx::TensorProto& proto = *graph.add_initializer();
  proto.set_name(name);
  proto.set_data_type(dtype_to_onnx(tensor.dtype()));
  for (const int64_t dim : tensor.shape()) proto.add_dims(dim);
  proto.set_raw_data(std::string(text_of(tensor.bytes())));
}

void declare_port(onnx::ValueInfoProto& proto, const Port& port) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(dtype_to_onnx(port.type.dtype));
  type.mutable_shape()->clear_dim();
  for (const int64_t dim : port.type.shape) type.mutable_shape()->add_dim()->set_dim_value(dim);
}

}  // namespace edgewise::formats
