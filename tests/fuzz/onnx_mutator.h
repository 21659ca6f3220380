// Changes to an ONNX model that keep it well formed. Flipping bytes can seldom make a size huge, since a
// longer number breaks the length of every message around it.
#pragma once

#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstring>
#include <random>

#include "compiler/formats/onnx/operators.h"

namespace edgewise {

class OnnxMutator {
 public:
  explicit OnnxMutator(uint32_t seed) : random_(seed) {}

  void mutate(onnx::ModelProto& model) {
    onnx::GraphProto& graph = *model.mutable_graph();
    switch (random_() % 8) {
      case 0:
        if (auto* opset = any_of(*model.mutable_opset_import())) opset->set_version(7 + random_() % 21);
        break;
      case 1:
      case 2:
        if (auto* input = any_of(*graph.mutable_input()))
          mutate(*input->mutable_type()->mutable_tensor_type());
        break;
      case 3:
      case 4:
        if (auto* weight = any_of(*graph.mutable_initializer())) mutate(*weight);
        break;
      default:
        if (auto* node = any_of(*graph.mutable_node())) mutate(*node, *any_of(*graph.mutable_node()));
    }
  }

 private:
  template <class List>
  typename List::value_type* any_of(List& list) {
    return list.empty() ? nullptr : list.Mutable(static_cast<int>(random_() % list.size()));
  }

  int64_t integer() {
    constexpr int64_t kExtremes[] = {INT64_MAX, INT64_MIN,        INT64_MAX / 2, INT32_MAX,
                                     INT32_MIN, int64_t{1} << 32, 1 << 24,       65536};
    return random_() % 3 ? static_cast<int64_t>(random_() % 12) - 3
                         : kExtremes[random_() % std::size(kExtremes)];
  }

  float real() {
    constexpr float kValues[] = {0, -1, 0.3f, 2.5f, 1e-40f, 1e9f, 1e30f, -1e30f, INFINITY, -INFINITY, NAN};
    return kValues[random_() % std::size(kValues)];
  }

  void mutate(onnx::TypeProto::Tensor& type) {
    auto& dims = *type.mutable_shape()->mutable_dim();
    const auto choice = random_() % 6;
    if (choice == 0) return type.set_elem_type(static_cast<int>(1 + random_() % 13));
    if (choice == 1 || dims.empty()) return dims.Add()->set_dim_value(integer());
    if (choice == 2) return dims.RemoveLast();
    any_of(dims)->set_dim_value(integer());
  }

  void mutate(onnx::TensorProto& tensor) {
    if (random_() % 5 == 0) {  // an empty tensor needs no data, whatever its other sizes
      tensor.clear_raw_data();
      if (auto* dim = any_of(*tensor.mutable_dims())) *dim = integer();
      if (auto* dim = any_of(*tensor.mutable_dims())) *dim = 0;
    }
    const auto overwrite = [&](auto value) {
      std::string& bytes = *tensor.mutable_raw_data();
      const size_t count = bytes.size() / sizeof value;
      if (count > 0) std::memcpy(&bytes[random_() % count * sizeof value], &value, sizeof value);
    };
    tensor.data_type() == onnx::TensorProto::FLOAT ? overwrite(real()) : overwrite(integer());
  }

  void mutate(onnx::NodeProto& node, const onnx::NodeProto& other) {
    const auto choice = random_() % 8;
    const formats::OnnxOperators operators = formats::onnx_operators();
    if (choice == 0) return node.set_op_type(std::string(operators[random_() % operators.size()].name));
    if (choice == 1 && node.input_size() > 0 && other.input_size() > 0) {
      *any_of(*node.mutable_input()) =
          random_() % 4 ? other.input(static_cast<int>(random_() % other.input_size())) : "";
    } else if (onnx::AttributeProto* attribute = any_of(*node.mutable_attribute())) {
      if (attribute->has_i()) attribute->set_i(integer());
      if (attribute->has_f()) attribute->set_f(real());
      if (attribute->has_t()) mutate(*attribute->mutable_t());
      if (auto* value = any_of(*attribute->mutable_ints())) *value = integer();
      if (auto* value = any_of(*attribute->mutable_floats())) *value = real();
    }
  }

  std::mt19937 random_;
};

}  // namespace edgewise
