#include "compiler/formats/onnx/node.h"

#include <algorithm>

#include "compiler/formats/onnx/importer.h"

namespace edgewise::formats {

using onnx::AttributeProto;

OnnxNode::OnnxNode(Importer& importer, const Scope& scope, Description description)
    : importer_(importer),
      scope_(scope),
      description_(std::move(description)),
      was_read_(description_.attributes.size()) {}

const Graph& OnnxNode::graph() const { return importer_.graph(); }

const std::string& OnnxNode::producer() const { return importer_.producer(); }

Result<ValueIds> OnnxNode::all_inputs() const {
  ValueIds values;
  for (size_t i = 0; i < input_count(); ++i) {
    if (!has(i)) return invalid("input {} is missing", i);
    values.push_back(input(i));
  }
  return values;
}

Result<Tensor> OnnxNode::constant(size_t index) {
  if (!has(index)) return invalid("input {} is missing", index);
  return importer_.require_constant(input(index)).within("input {}", index);
}

Result<Shape> OnnxNode::constant_integers(size_t index) {
  const Tensor tensor = EW_TRY(constant(index));
  if (!is_integer(tensor.dtype()))
    return invalid("input {} must hold integers, and is {}", index, tensor.type());
  if (tensor.elements() > ops::Concat::kInputs.most) return invalid("input {} is too long a list", index);
  return tensor.to_vector<int64_t>();
}

Result<int64_t> OnnxNode::constant_integer(size_t index) {
  const Shape values = EW_TRY(constant_integers(index));
  if (values.size() != 1) return invalid("input {} must hold one number, and holds {}", index, values.size());
  return values[0];
}

Result<Shape> OnnxNode::integers_from(std::string_view attribute, size_t index) {
  return has(index) ? constant_integers(index) : integers(attribute);
}

bool OnnxNode::has(std::string_view name) const {
  return std::ranges::any_of(description_.attributes,
                             [&](const auto& attribute) { return attribute.first == name; });
}

const AttributeProto* OnnxNode::find(std::string_view name, int type) {
  for (size_t i = 0; i < was_read_.size(); ++i) {
    const auto& [known, attribute] = description_.attributes[i];
    if (known != name) continue;
    was_read_[i] = true;
    if (attribute->type() == type || type == AttributeProto::UNDEFINED) return attribute;
    mistyped_ = name;
  }
  return nullptr;
}

int64_t OnnxNode::integer(std::string_view name, int64_t fallback) {
  const AttributeProto* attribute = find(name, AttributeProto::INT);
  return attribute ? attribute->i() : fallback;
}

Result<int64_t> OnnxNode::integer(std::string_view name) {
  if (!has(name)) return invalid("attribute '{}' is missing", name);
  return integer(name, 0);
}

float OnnxNode::real(std::string_view name, float fallback) {
  const AttributeProto* attribute = find(name, AttributeProto::FLOAT);
  return attribute ? attribute->f() : fallback;
}

std::string OnnxNode::text(std::string_view name, std::string_view fallback) {
  const AttributeProto* attribute = find(name, AttributeProto::STRING);
  return attribute ? attribute->s() : std::string(fallback);
}

Shape OnnxNode::integers(std::string_view name, const Shape& fallback) {
  const AttributeProto* attribute = find(name, AttributeProto::INTS);
  return attribute ? Shape(attribute->ints().begin(), attribute->ints().end()) : fallback;
}

std::vector<float> OnnxNode::reals(std::string_view name) {
  const AttributeProto* attribute = find(name, AttributeProto::FLOATS);
  if (!attribute) return {};
  return {attribute->floats().begin(), attribute->floats().end()};
}

std::vector<std::string> OnnxNode::texts(std::string_view name) {
  const AttributeProto* attribute = find(name, AttributeProto::STRINGS);
  if (!attribute) return {};
  return {attribute->strings().begin(), attribute->strings().end()};
}

Operand OnnxNode::tensor(std::string_view name) {
  const AttributeProto* attribute = find(name, AttributeProto::TENSOR);
  if (!attribute) return invalid("attribute '{}' is missing", name);
  Tensor tensor = EW_TRY(importer_.tensors().read(attribute->t()));
  if (scope_.depth > 0) {
    // A function's default attribute is no part of the model's messages, and goes with the importer.
    Tensor copy(tensor.type());
    std::ranges::copy(tensor.bytes(), copy.bytes().begin());
    EW_TRY(importer_.spend(tensor.type().bytes() >> 10));
    tensor = copy;
  }
  return importer_.add_stored(attribute->t(), tensor);
}

Result<DType> OnnxNode::dtype(std::string_view name, std::optional<DType> fallback) {
  const int64_t code = integer(name, 0);
  return code == 0 && fallback ? *fallback : dtype_from_onnx(code);
}

void OnnxNode::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) find(name, AttributeProto::UNDEFINED);
}

Result<ValueIds> OnnxNode::inline_graph(std::string_view name) {
  const AttributeProto* attribute = find(name, AttributeProto::GRAPH);
  if (!attribute) return invalid("attribute '{}' is missing", name);
  return importer_.import_subgraph(attribute->g(), scope_, description_.is_output_read);
}

Result<void> OnnxNode::finish() const {
  if (!mistyped_.empty()) return invalid("attribute '{}' has the wrong type", mistyped_);
  for (size_t i = 0; i < was_read_.size(); ++i) {
    const std::string_view name = description_.attributes[i].first;
    // The standard leaves names that start with two underscores to tools' own notes.
    if (!was_read_[i] && !name.starts_with("__")) return unsupported("attribute '{}' is not supported", name);
  }
  return {};
}

ValueId OnnxNode::add_constant(Tensor tensor) { return importer_.graph().add_constant(std::move(tensor)); }

NarrowValues& OnnxNode::narrow_values() { return importer_.narrow_values(); }

Result<void> OnnxNode::spend(int64_t edges) { return importer_.spend(edges); }

Operand OnnxNode::number(double value, const Operand& like) {
  const DType dtype = graph().type(EW_TRY(like)).dtype;
  return add_constant(Tensor::scalar(value).converted(dtype));
}

Result<ValueIds> OnnxNode::add_node(const Op& op, const ValueIds& inputs) {
  EW_TRY(importer_.spend(std::ssize(inputs)));
  ValueIds outputs = EW_TRY(importer_.graph().add_node(op, inputs, description_.name));
  EW_TRY(narrow_values().follow(graph(), op, inputs, outputs[0]));
  return outputs;
}

Operand OnnxNode::add(const Op& op, std::initializer_list<Operand> inputs) {
  ValueIds values;
  for (const Operand& input : inputs) values.push_back(EW_TRY(input));
  return EW_TRY(add_node(op, values))[0];
}

Operand OnnxNode::unary(ops::UnaryKind kind, const Operand& x, float alpha, float beta) {
  return add(ops::Unary{kind, alpha, beta}, {x});
}

Operand OnnxNode::binary(ops::BinaryKind kind, const Operand& a, const Operand& b) {
  return add(ops::Binary{kind}, {a, b});
}

Operand OnnxNode::scale(const Operand& x, double factor) {
  return factor == 1 ? x : multiply(x, number(factor, x));
}

Operand OnnxNode::cast(const Operand& x, DType to) {
  const bool is_same = graph().type(EW_TRY(x)).dtype == to && !narrow_values().contains(*x);
  return is_same ? x : add(ops::Cast{to}, {x});
}

Operand OnnxNode::reshape(const Operand& x, const Shape& shape) {
  return graph().shape(EW_TRY(x)) == shape ? x : add(ops::Reshape{shape}, {x});
}

Operand OnnxNode::transpose(const Operand& x, const Axes& order) {
  return order == ops::identity_order(graph().type(EW_TRY(x)).rank()) ? x : add(ops::Transpose{order}, {x});
}

Operand OnnxNode::along_axis(const Operand& list, int64_t axis, int64_t rank) {
  Shape shape(rank - EW_TRY(resolve_axis(axis, rank)), 1);
  shape[0] = graph().type(EW_TRY(list)).elements();
  return reshape(list, shape);
}

Result<int64_t> resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) return invalid("a tensor with {} axes has no axis {}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Result<Axes> resolve_axes(Axes axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = EW_TRY(resolve_axis(*axis, rank));
    if (std::find(axes.begin(), axis, *axis) != axis) return invalid("axis {} is named twice", *axis);
  }
  return axes;
}

Result<Axes> resolve_axis_set(Axes axes, int64_t rank) {
  for (int64_t& axis : axes) axis = EW_TRY(resolve_axis(axis, rank));
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Axes order_with_last(int64_t axis, int64_t rank) {
  Axes order = ops::identity_order(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

}  // namespace edgewise::formats
