// The host's picture of a model: operators on values of fixed types, in the order that they run.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "engine/ops/op.h"

namespace edgewise {

using ValueId = uint32_t;
using ValueIds = std::vector<ValueId>;

struct Node {
  Op op;
  ValueIds inputs, outputs;
  std::string name;  // of the model's layer that it stands for; neither unique nor always there
};

struct NamedValue {
  std::string name;
  ValueId value;
};

// What a value stands for in the graph where tracing began: (value - zero_point) * scale, transposed by
// `order`.
struct Origin {
  ValueId value;
  Axes order;  // axis i of the original is axis order[i] of this; empty where they are the same
  float scale = 1, zero_point = 0;
};

// A graph only grows, and is well typed at every moment. References into it stay valid as it grows.
// A pass builds a new one.
class Graph {
 public:
  // An empty graph for a pass to fill. It has this one's allowance for folding, which passes cannot raise.
  Graph successor() const;

  Result<ValueId> add_input(std::string name, TensorType type);
  ValueId add_constant(Tensor tensor);
  void add_output(std::string name, ValueId value) { outputs_.push_back({std::move(name), value}); }

  // Appends a node and returns its outputs, or returns constants in its place where all its inputs are.
  // Dequantize is not folded, so that integer weights stay integers.
  Result<ValueIds> add_node(const Op& op, ValueIds inputs, std::string name);
  // The same, for an operator with one output.
  Result<ValueId> add(const Op& op, ValueIds inputs, std::string name = "");

  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<NamedValue>& inputs() const { return inputs_; }
  const std::vector<NamedValue>& outputs() const { return outputs_; }
  std::vector<Port> input_ports() const { return ports(inputs_); }
  std::vector<Port> output_ports() const { return ports(outputs_); }
  size_t value_count() const { return values_.size(); }

  const TensorType& type(ValueId value) const { return values_[value].type; }
  const Shape& shape(ValueId value) const { return type(value).shape; }
  TensorTypes types(const ValueIds& values) const;
  // Null unless the value is known now.
  const Tensor* constant(ValueId value) const;
  // Null for an input or a constant.
  const Node* producer(ValueId value) const;

  // Makes each computed float its own origin. Passes then carry the origins along.
  void begin_tracing();
  // Null where the value stands for none.
  const Origin* origin(ValueId value) const { return values_[value].origin.get(); }
  // The levels that a value is dequantized from stand for the same.
  void set_origin(ValueId value, Origin origin);

  // Multiply-accumulates in one run.
  int64_t macs(const Node& node) const { return node.op.macs(types(node.inputs), type(node.outputs[0])); }

 private:
  struct Value {
    TensorType type;
    std::optional<Tensor> constant;
    std::optional<size_t> producer;
    std::shared_ptr<const Origin> origin;
  };

  ValueId add_value(Value value);
  Result<void> charge_folding(const ValueIds& inputs, const TensorTypes& outputs, int64_t macs);
  // Empty where the node is to stay.
  Result<ValueIds> fold(const Op& op, const ValueIds& inputs, const TensorTypes& outputs);
  std::vector<Port> ports(const std::vector<NamedValue>& values) const;

  std::deque<Value> values_;
  std::deque<Node> nodes_;
  std::vector<NamedValue> inputs_, outputs_;
  int64_t given_bytes_ = 0, folded_bytes_ = 0, folding_work_ = 0;
  bool is_successor_ = false;
};

}  // namespace edgewise
