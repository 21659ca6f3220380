#include "quant/placement.h"

#include <algorithm>
#include <numeric>

#include "ops/all.h"

namespace edgewise {
namespace {

bool is_activation(const Graph& graph, ValueId value) {
  return !graph.constant(value) && graph.type(value).dtype == DType::kFloat32 &&
         graph.type(value).elements() > 0;
}

// Not Slice, whose input may hold parts of quite another size.
bool keeps_grid(const Op& op) {
  const auto* pool = op.as<ops::Pool>();
  return op.is<ops::Reshape>() || op.is<ops::Transpose>() || op.is<ops::Concat>() || op.is<ops::Pad>() ||
         (pool && pool->kind == ops::PoolKind::kMax);
}

bool has_integer_step(const Graph& graph, const Node& node) {
  if (const auto* binary = node.op.as<ops::Binary>()) {
    return binary->kind == ops::BinaryKind::kAdd &&
           graph.type(node.inputs[0]) == graph.type(node.inputs[1]) && is_activation(graph, node.inputs[0]) &&
           is_activation(graph, node.inputs[1]);
  }
  if (const auto* reduce = node.op.as<ops::Reduce>()) {
    return reduce->kind == ops::ReduceKind::kMean && reduce->axes.size() == 2 &&
           graph.type(node.inputs[0]).rank() == 4;
  }
  return node.op.is<ops::Pool>() || keeps_grid(node.op);
}

// Disjoint sets, each led by its lowest member.
class Groups {
 public:
  explicit Groups(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  ValueId leader(ValueId member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(ValueId a, ValueId b) {
    a = leader(a);
    b = leader(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  ValueIds parents_;
};

}  // namespace

bool has_quantizable_weights(const Graph& graph, const Node& node) {
  return node.op.is<ops::Conv>() && is_activation(graph, node.inputs[ops::Conv::kInput]) &&
         graph.constant(node.inputs[ops::Conv::kWeights]) && graph.constant(node.inputs[ops::Conv::kBias]);
}

Placement place_quantizers(const Graph& graph) {
  std::vector<bool> wanted(graph.value_count()), is_computed_with(graph.value_count());
  Groups groups(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool is_integer =
        has_quantizable_weights(graph, *node) || (wanted[node->outputs[0]] && has_integer_step(graph, *node));
    for (const ValueId input : node->inputs) {
      if (!is_activation(graph, input)) continue;
      if (is_integer) wanted[input] = true;
      if (is_integer && keeps_grid(node->op)) {
        groups.join(input, node->outputs[0]);
      } else {
        is_computed_with[input] = true;
      }
    }
  }
  Placement placement;
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    placement.leaders.push_back(wanted[value] ? std::optional(groups.leader(value)) : std::nullopt);
    if (wanted[value] && is_computed_with[value]) placement.measured.push_back(value);
  }
  return placement;
}

}  // namespace edgewise
