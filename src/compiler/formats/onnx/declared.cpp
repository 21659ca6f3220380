#include "compiler/formats/onnx/declared.h"

#include "compiler/formats/onnx/inputs.h"
#include "compiler/formats/onnx/tensors.h"

namespace edgewise::formats {
namespace {

std::optional<Shape> if_within_limits(const Shape& shape) {
  return TensorType{DType::kUint8, shape}.check().ok() ? std::optional(shape) : std::nullopt;
}

}  // namespace

void DeclaredTypes::add(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, const onnx::TypeProto*> own;
  for (const auto* list : {&graph.input(), &graph.output(), &graph.value_info()}) {
    for (const onnx::ValueInfoProto& info : *list) own.emplace(info.name(), &info.type());
  }
  for (const auto& [name, type] : own) {
    if (!types_.emplace(name, type).second) types_[name] = nullptr;
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) add(attribute.g());
    }
  }
}

void DeclaredTypes::bind(const onnx::ValueInfoProto& input, const Shape& shape) {
  const onnx::TensorShapeProto& declared = input.type().tensor_type().shape();
  for (int i = 0; i < declared.dim_size() && i < std::ssize(shape); ++i) {
    // Some exporters name every dynamic dimension "?".
    if (const std::string& name = declared.dim(i).dim_param(); !name.empty() && name != "?")
      sizes_.emplace(name, shape[i]);
  }
}

const onnx::TypeProto::Tensor* DeclaredTypes::find(const std::string& name) const {
  const auto found = types_.find(name);
  const bool is_tensor = found != types_.end() && found->second && found->second->has_tensor_type();
  return is_tensor ? &found->second->tensor_type() : nullptr;
}

ModelInfo::Value DeclaredTypes::value(const std::string& name) const {
  ModelInfo::Value value{name};
  const onnx::TypeProto::Tensor* type = find(name);
  if (!type) return value;
  value.dtype = onnx_type_name(type->elem_type());
  if (!type->has_shape()) return value;
  Shape shape;
  for (const auto& dim : type->shape().dim()) {
    const auto named = sizes_.find(dim.dim_param());
    shape.push_back(is_fixed(dim) ? dim.dim_value() : named != sizes_.end() ? named->second : -1);
  }
  value.shape = if_within_limits(shape);
  return value;
}

std::vector<std::string> DeclaredTypes::dimensions(const std::string& name) const {
  const onnx::TypeProto::Tensor* type = find(name);
  return type ? declared_dimensions(type->shape()) : std::vector<std::string>();
}

ModelInfo::Value unread_weight(const std::string& name, const onnx::TensorProto& tensor) {
  return {.name = name,
          .dtype = std::string(onnx_type_name(tensor.data_type())),
          .shape = if_within_limits({tensor.dims().begin(), tensor.dims().end()}),
          .is_stored = true,
          .is_static = true};
}

}  // namespace edgewise::formats
