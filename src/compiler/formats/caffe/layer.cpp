#include "compiler/formats/caffe/layer.h"

#include "compiler/formats/onnx/tensors.h"

namespace edgewise::caffe {

Result<std::span<const Tensor>> Layer::blobs(size_t count) const {
  if (description_.blobs.size() == count) return std::span<const Tensor>(description_.blobs);
  return invalid("it takes {} blobs of weights, and the caffemodel has {} under its name", count,
                 description_.blobs.size())
      .hint("check that the two files belong together");
}

Layer::Name Layer::fresh_name() {
  return fmt::format("{}#{}.{}", description_.name, description_.index, ++serial_);
}

Layer::Name Layer::weight(std::string_view role, const Tensor& tensor) {
  const Name name = fmt::format("{}.{}", description_.name, role);
  return store(taken_.insert(name).second ? name : fmt::format("{}.{}", fresh_name(), role), tensor);
}

Layer::Name Layer::store(const Name& name, const Tensor& tensor) {
  onnx::TensorProto& proto = *graph_.add_initializer();
  proto.set_name(name);
  formats::write_tensor(tensor, proto);
  return proto.name();
}

Layer::Name Layer::sizes(int64_t first, int64_t last, size_t index) {
  return add("Shape", {bottom(index)}, {{"start", first}, {"end", last}});
}

Layer::Name Layer::add(std::string_view op_type, const Names& inputs, const Settings& settings) {
  Name output = fresh_name();
  add_node(output, op_type, inputs, {output}, settings);
  return output;
}

Result<void> Layer::finish(std::string_view op_type, const Names& inputs, const Settings& settings) {
  if (top_count() == 0 || (top_count() > 1 && op_type != "Split"))
    return invalid("it cannot have {} tops", top_count());
  add_node(description_.name, op_type, inputs, description_.tops, settings);
  return {};
}

Result<void> Layer::pass_through() {
  for (const Name& top : description_.tops) add_node(fresh_name(), "Identity", {bottom()}, {top}, {});
  return {};
}

void Layer::add_node(const std::string& name, std::string_view op_type, const Names& inputs,
                     const Names& outputs, const Settings& settings) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_name(name);
  node.set_op_type(std::string(op_type));
  for (const Name& input : inputs) node.add_input(input);
  for (const Name& output : outputs) node.add_output(output);
  for (const auto& [key, value] : settings) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(key);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(*integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(*real);
    } else {
      attribute.set_type(onnx::AttributeProto::INTS);
      for (const int64_t element : std::get<Shape>(value)) attribute.add_ints(element);
    }
  }
}

}  // namespace edgewise::caffe
