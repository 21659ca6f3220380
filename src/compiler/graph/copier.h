#pragma once

#include <limits>

#include "compiler/graph/graph.h"

namespace edgewise {

inline constexpr ValueId kNoValue = std::numeric_limits<ValueId>::max();

// How often each value is read by the graph's outputs and by the nodes that they depend on.
std::vector<int64_t> count_uses(const Graph& graph);

// The start of every pass: a new graph with the same inputs, and a map from old values to new ones.
class Copier {
 public:
  explicit Copier(const Graph& from);

  const Graph& from() const { return from_; }
  Graph& to() { return to_; }
  const Graph& to() const { return to_; }

  // The nodes of from() that an output depends on, in order.
  const std::vector<const Node*>& live_nodes() const { return live_nodes_; }
  int64_t old_uses(ValueId old_value) const { return uses_[old_value]; }

  // The new value that stands for an old one. Constants are copied when first asked for.
  ValueId operator()(ValueId old_value);
  ValueIds operator()(const ValueIds& old_values);
  void map(ValueId old_value, ValueId new_value);

  // The new value for an old one, cast back to the old element type if that has changed.
  Result<ValueId> in_old_type(ValueId old_value, const std::string& name = "");

  // Adds `op` in the node's place, and maps the node's outputs to its.
  Result<void> replace(const Node& node, const Op& op, ValueIds new_inputs);
  Result<void> copy(const Node& node) { return replace(node, node.op, (*this)(node.inputs)); }

  // Adds the graph's outputs, and then `more_outputs`, which are old values. Returns the new graph.
  Graph finish(const ValueIds& more_outputs = {});

 private:
  const Graph& from_;
  Graph to_;
  std::vector<int64_t> uses_;
  std::vector<const Node*> live_nodes_;
  ValueIds map_;
};

// Dead-code elimination: a copy without the nodes and constants that no output depends on.
Result<Graph> pruned(const Graph& graph, const ValueIds& more_outputs = {});

}  // namespace edgewise
