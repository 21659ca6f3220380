// The compiler's IR: operators on statically typed values, in execution order.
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
  std::string name;  // of the model's node; may be empty or repeated
};

struct NamedValue {
  std::string name;
  ValueId value;
};

// A value's counterpart in the graph where tracing began, which is (value - zero_point) * scale, transposed.
struct Origin {
  ValueId value;
  Axes order;  // axis i of the original is axis order[i] of this; empty where they are the same
  float scale = 1, zero_point = 0;
};

// A graph is append-only and always well typed, and references into it stay valid. A pass builds a new one.
class Graph {
 public:
  // An empty graph for a pass to fill. It inherits the constant-folding budget.
  Graph successor() const;

  Result<ValueId> add_input(std::string name, TensorType type);
  ValueId add_constant(Tensor tensor);
  void add_output(std::string name, ValueId value) { outputs_.push_back({std::move(name), value}); }

  // Appends a node and returns its outputs, or folds it if all inputs are constants. Dequantize never folds.
  Result<ValueIds> add_node(const Op& op, ValueIds inputs, std::string name);
  // add_node() for an operator with one output.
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
  // Null unless the value is a constant.
  const Tensor* constant(ValueId value) const;
  // Null for an input or a constant.
  const Node* producer(ValueId value) const;

  // Makes each computed float its own origin. Passes then carry the origins along.
  void begin_tracing();
  // Null if the value has no counterpart.
  const Origin* origin(ValueId value) const { return values_[value].origin.get(); }
  // Also sets the origin of the quantized value that `value` is dequantized from.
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
  // Empty if the node cannot be folded.
  Result<ValueIds> fold(const Op& op, const ValueIds& inputs, const TensorTypes& outputs);
  std::vector<Port> ports(const std::vector<NamedValue>& values) const;

  std::deque<Value> values_;
  std::deque<Node> nodes_;
  std::vector<NamedValue> inputs_, outputs_;
  int64_t model_bytes_ = 0, folded_bytes_ = 0, folding_work_ = 0;
  bool is_successor_ = false;
};

// Runs an operator with one output on constants, outside any graph and its folding budget.
Result<Tensor> apply_op(const Op& op, const std::vector<Tensor>& operands);

}  // namespace edgewise
