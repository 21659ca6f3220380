#include "compiler/graph/rewriter.h"

#include <algorithm>

namespace edgewise {
namespace {

constexpr int kMaxRounds = 12;

}  // namespace

void Rewriter::add_readers(ValueId value, int64_t count) {
  reader_counts_.resize(graph().value_count());
  reader_counts_[value] += count;
}

// A node that has lost its last reader stops being a reader itself.
void Rewriter::release(ValueIds values) {
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    const Node* node = graph().producer(value);
    if (--reader_counts_[value] > 0 || !node) continue;
    if (std::ranges::all_of(node->outputs, [&](ValueId output) { return reader_counts_[output] == 0; })) {
      values.insert(values.end(), node->inputs.begin(), node->inputs.end());
    }
  }
}

bool Rewriter::all_readers_of_first_input(bool (*test)(const Graph& graph, const Node& reader)) {
  constexpr int64_t kMaxReaders = 16;  // each reader asks, so this keeps a round linear
  if (first_readers_.empty()) {
    first_readers_.resize(copier_.from().value_count());
    for (const Node* node : copier_.live_nodes()) first_readers_[node->inputs[0]].push_back(node);
  }
  const std::vector<const Node*>& readers = first_readers_[current_->inputs[0]];
  return std::ssize(readers) == copier_.old_uses(current_->inputs[0]) && std::ssize(readers) <= kMaxReaders &&
         std::ranges::all_of(readers, [&](const Node* node) { return test(copier_.from(), *node); });
}

ValueId Rewriter::add_constant(Tensor tensor) {
  const ValueId value = copier_.to().add_constant(std::move(tensor));
  add_readers(value, 0);
  return value;
}

Result<ValueId> Rewriter::add(const Op& op, const ValueIds& inputs, const Node* origin) {
  const ValueId value = EW_TRY(copier_.to().add(op, inputs, (origin ? origin : current_)->name));
  for (const ValueId input : inputs) add_readers(input, 1);
  add_readers(value, 0);
  return value;
}

Result<bool> Rewriter::visit(const Node& old_node, std::span<const Rule> rules) {
  current_ = &old_node;
  const Node node{old_node.op, copier_(old_node.inputs), {}, old_node.name};
  reader_counts_.resize(graph().value_count());
  for (const Rule rule : old_node.outputs.size() == 1 ? rules : std::span<const Rule>()) {
    const ValueId replacement = EW_TRY(rule(*this, node).within("node '{}'", node.name));
    if (replacement == kNoMatch) continue;
    if (type(replacement) != result()) {
      return unsupported("node '{}': a rewrite turned {} into {}", node.name, result(), type(replacement))
          .hint("this is a fault in edgewise, which --no-rewrites avoids");
    }
    copier_.map(old_node.outputs[0], replacement);
    add_readers(replacement, copier_.old_uses(old_node.outputs[0]));
    release(node.inputs);
    return true;
  }
  EW_TRY(copier_.copy(old_node));
  for (const ValueId output : old_node.outputs) add_readers(copier_(output), copier_.old_uses(output));
  return false;
}

Result<bool> Rewriter::run(std::span<const Rule> rules) {
  bool changed = false;
  for (const Node* node : copier_.live_nodes()) changed |= EW_TRY(visit(*node, rules));
  return changed;
}

Result<Graph> rewrite(Graph graph, std::span<const Rule> rules) {
  for (int round = 0; round < kMaxRounds; ++round) {
    Rewriter rewriter(graph);
    const bool changed = EW_TRY(rewriter.run(rules));
    graph = rewriter.copier_.finish();
    if (!changed) return graph;
  }
  return pruned(graph);
}

}  // namespace edgewise
