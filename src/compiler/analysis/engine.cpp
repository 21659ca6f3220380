#include "compiler/analysis/engine.h"

#include <unordered_map>

namespace edgewise::analysis {
namespace {

// The lowered operators of one node as a graph. Their non-constant operands become inputs.
Result<Graph> graph_of_node(const Graph& whole, const ModelInfo::Node& node) {
  Graph part = whole.successor();
  std::unordered_map<ValueId, ValueId> copies;
  for (size_t i = node.first_step; i < node.end_step; ++i) {
    const Node& step = whole.nodes()[i];
    ValueIds inputs;
    for (const ValueId input : step.inputs) {
      if (!copies.contains(input)) {
        const Tensor* constant = whole.constant(input);
        copies[input] = constant ? part.add_constant(*constant)
                                 : EW_TRY(part.add_input(std::to_string(input), whole.type(input)));
      }
      inputs.push_back(copies[input]);
    }
    const ValueIds outputs = EW_TRY(part.add_node(step.op, inputs, step.name));
    for (size_t j = 0; j < outputs.size(); ++j) copies[step.outputs[j]] = outputs[j];
  }
  // Only what no later step reads is an output, so that the rest may fuse and share memory as it would.
  std::unordered_map<ValueId, ValueId> results = copies;
  for (size_t i = node.first_step; i < node.end_step; ++i) {
    for (const ValueId input : whole.nodes()[i].inputs) results.erase(input);
  }
  for (size_t i = node.first_step; i < node.end_step; ++i) {
    for (const ValueId output : whole.nodes()[i].outputs) {
      if (results.contains(output)) part.add_output(std::to_string(output), results[output]);
    }
  }
  return part;
}

}  // namespace

void check_on_engine(ModelInfo& info, const LoadCheck& check_load) {
  for (ModelInfo::Node& node : info.nodes) {
    if (node.support != ModelInfo::Support::kYes || node.first_step == node.end_step) continue;
    const Result<Graph> graph = graph_of_node(info.lowered, node);
    const Result<void> outcome = graph.ok() ? check_load(*graph) : graph.error();
    if (outcome.ok()) continue;
    node.support = ModelInfo::Support::kNo;
    node.reason = outcome.error();
  }
}

}  // namespace edgewise::analysis
