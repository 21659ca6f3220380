#include "compiler/graph/copier.h"

#include <algorithm>

#include "engine/ops/all.h"

namespace edgewise {
namespace {

bool is_live(const Node& node, const std::vector<int64_t>& uses) {
  return std::ranges::any_of(node.outputs, [&](ValueId output) { return uses[output] > 0; });
}

}  // namespace

std::vector<int64_t> count_uses(const Graph& graph) {
  std::vector<int64_t> uses(graph.value_count());
  for (const NamedValue& output : graph.outputs()) ++uses[output.value];
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!is_live(*node, uses)) continue;
    for (const ValueId input : node->inputs) ++uses[input];
  }
  return uses;
}

Copier::Copier(const Graph& from)
    : from_(from), to_(from.successor()), uses_(count_uses(from)), map_(from.value_count(), kNoValue) {
  for (const NamedValue& input : from.inputs()) {
    map(input.value, to_.add_input(input.name, from.type(input.value)).take());  // it passed the check before
  }
  for (const Node& node : from.nodes()) {
    if (is_live(node, uses_)) live_nodes_.push_back(&node);
  }
}

ValueId Copier::operator()(ValueId old_value) {
  if (map_[old_value] == kNoValue) map(old_value, to_.add_constant(*from_.constant(old_value)));
  return map_[old_value];
}

void Copier::map(ValueId old_value, ValueId new_value) {
  map_[old_value] = new_value;
  if (const Origin* origin = from_.origin(old_value)) to_.set_origin(new_value, *origin);
}

ValueIds Copier::operator()(const ValueIds& old_values) {
  ValueIds values;
  values.reserve(old_values.size());
  for (const ValueId value : old_values) values.push_back((*this)(value));
  return values;
}

Result<ValueId> Copier::in_old_type(ValueId old_value, const std::string& name) {
  const ValueId value = (*this)(old_value);
  const DType dtype = from_.type(old_value).dtype;
  return to_.type(value).dtype == dtype ? value : to_.add(ops::Cast{dtype}, {value}, name);
}

Result<void> Copier::replace(const Node& node, const Op& op, ValueIds new_inputs) {
  const ValueIds outputs =
      EW_TRY(to_.add_node(op, std::move(new_inputs), node.name).within("node '{}'", node.name));
  for (size_t i = 0; i < outputs.size(); ++i) map(node.outputs[i], outputs[i]);
  return {};
}

Graph Copier::finish(const ValueIds& more_outputs) {
  for (const NamedValue& output : from_.outputs()) to_.add_output(output.name, (*this)(output.value));
  for (const ValueId value : more_outputs) to_.add_output("", (*this)(value));
  return std::move(to_);
}

Result<Graph> pruned(const Graph& graph, const ValueIds& more_outputs) {
  Copier copier(graph);
  for (const Node* node : copier.live_nodes()) EW_TRY(copier.copy(*node));
  return copier.finish(more_outputs);
}

}  // namespace edgewise
