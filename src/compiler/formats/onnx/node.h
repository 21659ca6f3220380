// One ONNX node during lowering: its inputs, its attributes, and builders that add operators to the graph.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "engine/ops/all.h"

namespace onnx {
class AttributeProto;
}

namespace edgewise::formats {

class NarrowValues;
class Importer;
struct Scope;

// A value, or the error met on the way to it. The builders below pass errors on, so that calls can nest.
using Operand = Result<ValueId>;

class OnnxNode {
 public:
  struct Description {
    std::string name, op_type;
    int64_t opset;
    std::vector<std::optional<ValueId>> inputs;
    size_t output_count;               // up to the last one that has a name
    std::vector<bool> is_output_read;  // by output
    std::vector<std::pair<std::string_view, const onnx::AttributeProto*>> attributes;
  };

  OnnxNode(Importer& importer, const Scope& scope, Description description);

  const std::string& op_type() const { return description_.op_type; }
  int64_t opset() const { return description_.opset; }
  // The tool that wrote the model.
  const std::string& producer() const;
  size_t output_count() const { return description_.output_count; }
  // Exporters name optional outputs that nothing reads. A lowering may leave those out.
  bool is_output_read(size_t index) const {
    return index < output_count() && description_.is_output_read[index];
  }

  // Inputs. The required ones are present; check optional ones with has().
  size_t input_count() const { return description_.inputs.size(); }
  bool has(size_t index) const { return index < input_count() && description_.inputs[index]; }
  ValueId input(size_t index = 0) const { return *description_.inputs[index]; }
  Result<ValueIds> all_inputs() const;
  const Graph& graph() const;
  const TensorType& type(size_t index = 0) const { return graph().type(input(index)); }
  const Shape& shape(size_t index = 0) const { return type(index).shape; }
  int64_t rank(size_t index = 0) const { return type(index).rank(); }

  // An input whose values must be known now, because they decide a shape or an attribute.
  Result<Tensor> constant(size_t index);
  Result<Shape> constant_integers(size_t index);
  Result<int64_t> constant_integer(size_t index);
  // A list that later opsets moved from an attribute to an input. Empty where it is neither.
  Result<Shape> integers_from(std::string_view attribute, size_t index);

  // Attributes. finish() fails on an attribute that has the wrong type or was never read.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback);
  Result<int64_t> integer(std::string_view name);
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  float real(std::string_view name, float fallback);
  std::string text(std::string_view name, std::string_view fallback);
  // The enumerator that a text names.
  template <class Enum>
  Result<Enum> choice(std::string_view name, Enum fallback) {
    const std::string word = text(name, name_of(fallback));
    if (!parse_name(word, fallback)) return invalid("there is no {} '{}'", name, word);
    return fallback;
  }
  Shape integers(std::string_view name, const Shape& fallback = {});
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  Operand tensor(std::string_view name);  // as a constant of the graph
  Result<DType> dtype(std::string_view name, std::optional<DType> fallback = std::nullopt);
  // For attributes that cannot change an inference's result.
  void ignore(std::initializer_list<std::string_view> names);
  // Imports a subgraph in place, and returns its outputs.
  Result<ValueIds> inline_graph(std::string_view name);
  Result<void> finish() const;

  // Building.
  ValueId add_constant(Tensor tensor);
  NarrowValues& narrow_values();
  // Counts work that is done outside the graph against the limit on its size.
  Result<void> spend(int64_t edges);
  // A scalar of the element type of `like`.
  Operand number(double value, const Operand& like);
  Operand add(const Op& op, std::initializer_list<Operand> inputs);
  Result<ValueIds> add_node(const Op& op, const ValueIds& inputs);
  Operand unary(ops::UnaryKind kind, const Operand& x, float alpha = 0, float beta = 0);
  Operand binary(ops::BinaryKind kind, const Operand& a, const Operand& b);
  Operand sum(const Operand& a, const Operand& b) { return binary(ops::BinaryKind::kAdd, a, b); }
  Operand subtract(const Operand& a, const Operand& b) { return binary(ops::BinaryKind::kSub, a, b); }
  Operand multiply(const Operand& a, const Operand& b) { return binary(ops::BinaryKind::kMul, a, b); }
  Operand divide(const Operand& a, const Operand& b) { return binary(ops::BinaryKind::kDiv, a, b); }
  // The next four add no operator if it would be an identity.
  Operand scale(const Operand& x, double factor);
  Operand cast(const Operand& x, DType to);
  Operand reshape(const Operand& x, const Shape& shape);
  Operand transpose(const Operand& x, const Axes& order);
  // A list, shaped to broadcast along `axis` of a tensor of `rank`.
  Operand along_axis(const Operand& list, int64_t axis, int64_t rank);

 private:
  const onnx::AttributeProto* find(std::string_view name, int type);

  Importer& importer_;
  const Scope& scope_;
  Description description_;
  std::vector<bool> was_read_;
  std::string mistyped_;
};

// Counts a negative axis from the end.
Result<int64_t> resolve_axis(int64_t axis, int64_t rank);
// Resolves each axis, and refuses one that is named twice.
Result<Axes> resolve_axes(Axes axes, int64_t rank);
// Resolves each axis, and returns them sorted and without duplicates.
Result<Axes> resolve_axis_set(Axes axes, int64_t rank);
// The order of a Transpose that moves `axis` to the end.
Axes order_with_last(int64_t axis, int64_t rank);

}  // namespace edgewise::formats
