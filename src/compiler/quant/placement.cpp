#include "compiler/quant/placement.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "compiler/graph/copier.h"
#include "compiler/graph/selection.h"
#include "compiler/quant/disjoint_sets.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

bool keeps_params(const Op& op) {
  return only_selects_elements(op) || op.is<ops::Concat>() || op.is<ops::Pad>();
}

bool is_integer_layer(const Graph& graph, const Node& node) {
  return Layer::of(graph, node) || is_transposed_layer(graph, node);
}

bool drops_elements(const Op& op) { return op.is<ops::Slice>() || op.is<ops::Gather>(); }

// Whether the function does not amplify its input's quantization error, as an exponential would.
bool suits_lookup_table(const Graph& graph, const Node& node) {
  if (const auto* unary = node.op.as<ops::Unary>()) {
    using enum ops::UnaryKind;
    constexpr std::array kGentle = {kAbs,       kClamp,     kElu, kErf,     kGelu, kGeluTanh, kHardSigmoid,
                                    kHardSwish, kLeakyRelu, kNeg, kSigmoid, kSilu, kSoftplus, kTanh};
    return std::ranges::find(kGentle, unary->kind) != kGentle.end();
  }
  const auto* binary = node.op.as<ops::Binary>();
  if (!binary) return false;
  using enum ops::BinaryKind;
  return binary->kind == kDiv ? graph.constant(node.inputs[1]) != nullptr
                              : binary->kind <= kMin || binary->kind == kPRelu;
}

bool joins_two_activations(const Graph& graph, const Node& node, ops::BinaryKind kind) {
  const auto* binary = node.op.as<ops::Binary>();
  return binary && binary->kind == kind && is_activation(graph, node.inputs[0]) &&
         is_activation(graph, node.inputs[1]);
}

// Whether the node's integer kernel is worth quantizing a float input for.
bool worth_quantizing_for(const Graph& graph, const Node& node) {
  if (joins_two_activations(graph, node, ops::BinaryKind::kAdd))
    return graph.type(node.inputs[0]) == graph.type(node.inputs[1]);
  if (const auto* reduce = node.op.as<ops::Reduce>()) {
    return reduce->kind == ops::ReduceKind::kMean && reduce->axes.size() == 2 &&
           graph.type(node.inputs[0]).rank() == 4;
  }
  return node.op.is<ops::Pool>() || (keeps_params(node.op) && !drops_elements(node.op));
}

// Finds the values that integer kernels can compute from earlier layers, with no float in between.
class IntegerPaths {
 public:
  IntegerPaths(const Graph& graph, const ExcludedNodes& excluded, const Epilogues* epilogues)
      : graph_(graph), is_integer_(graph.value_count()), tables_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      const ValueId output = node.outputs[0];
      if (!is_activation(graph, output) || excluded[output]) continue;
      if (epilogues && epilogues->previous(output) != kNoValue) {
        is_integer_[output] = true;
        continue;
      }
      if (const std::optional<size_t> gate = gate_input(graph, node); gate && epilogues) {
        is_integer_[output] = is_integer_[node.inputs[1 - *gate]];
        continue;
      }
      const bool has_integer_inputs = std::ranges::all_of(
          node.inputs, [&](ValueId input) { return is_integer_[input] || !is_activation(graph, input); });
      if (has_integer_inputs && suits_lookup_table(graph, node)) tables_[output] = table_of(node);
      const bool has_kernel = table_source(output) != kNoValue || keeps_params(node.op) ||
                              worth_quantizing_for(graph, node) ||
                              joins_two_activations(graph, node, ops::BinaryKind::kMul);
      is_integer_[output] = is_integer_layer(graph, node) || (has_integer_inputs && has_kernel);
    }
  }

  bool is_integer(ValueId value) const { return is_integer_[value]; }
  // The single value that `value` is an element-wise function of, or kNoValue.
  ValueId table_source(ValueId value) const { return tables_[value].source; }

 private:
  struct Table {
    ValueId source = kNoValue;
    int nodes = 0;
  };

  Table table_of(const Node& node) const {
    constexpr int kMaxNodes = 8;
    Table table{kNoValue, 1};
    for (const ValueId input : node.inputs) {
      if (graph_.constant(input) && graph_.type(input).elements() == 1) continue;
      const ValueId source = tables_[input].source == kNoValue ? input : tables_[input].source;
      if (!is_integer_[source] || graph_.type(source) != graph_.type(node.outputs[0])) return {};
      if (table.source != kNoValue && table.source != source) return {};
      table = {source, table.nodes + tables_[input].nodes};
    }
    return table.nodes <= kMaxNodes ? table : Table{};
  }

  const Graph& graph_;
  std::vector<bool> is_integer_;
  std::vector<Table> tables_;
};

using Merges = std::vector<std::pair<ValueId, ValueId>>;

// Merges each Concat input that no arithmetic reads with the Concat's output. Returns the other pairs.
Merges merge_unread(DisjointSets& sets, const Merges& merges, const std::vector<bool>& is_operand) {
  std::vector<bool> is_read(is_operand.size());  // by leader
  for (ValueId value = 0; value < is_read.size(); ++value) {
    if (is_operand[value]) is_read[sets.root(value)] = true;
  }
  Merges rest;
  for (const auto& [input, output] : merges) {
    if (is_read[sets.root(input)]) {
      rest.emplace_back(input, output);
      continue;
    }
    const bool output_is_read = is_read[sets.root(output)];
    sets.join(input, output);
    is_read[sets.root(output)] = output_is_read;
  }
  return rest;
}

// Walks from the outputs to the inputs, and passes each layer's need for a quantized input upstream.
class BetweenLayers {
 public:
  BetweenLayers(const Graph& graph, const ExcludedNodes& excluded, bool has_epilogues,
                std::vector<bool> is_dynamic)
      : graph_(graph),
        excluded_(excluded),
        has_epilogues_(has_epilogues),
        is_dynamic_(std::move(is_dynamic)),
        placement_{.reads_float = no_values(),
                   .epilogues = has_epilogues ? Epilogues(graph, excluded) : Epilogues(),
                   .is_fused = no_values()},
        paths_(graph, excluded, has_epilogues ? &placement_.epilogues : nullptr) {
    is_dynamic_.resize(graph.value_count());
  }

  Placement place() && {
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node)
      is_integer(*node) ? visit_integer(*node) : visit_float(*node);
    std::ranges::reverse(concatenated_);
    placement_.optional_merges = merge_unread(sets_, concatenated_, is_operand_);
    for (const auto& [input, output] : placement_.optional_merges) is_operand_[input] = true;
    for (ValueId value = 0; value < graph_.value_count(); ++value) {
      placement_.roots.push_back(wanted_[value] ? std::optional(sets_.root(value)) : std::nullopt);
      if (wanted_[value] && is_operand_[value]) placement_.calibrated.push_back(value);
    }
    return std::move(placement_);
  }

 private:
  std::vector<bool> no_values() const { return std::vector<bool>(graph_.value_count()); }

  bool is_integer(const Node& node) const {
    const ValueId output = node.outputs[0];
    return !excluded_[output] && !is_dynamic_[output] &&
           (is_integer_layer(graph_, node) || placement_.is_fused[output] ||
            (wanted_[output] && !stays_float_[output] &&
             (paths_.is_integer(output) || worth_quantizing_for(graph_, node))));
  }

  // A slice that feeds float operators reads float, since its range may be far from the whole tensor's. So
  // does a per-channel scaling, which is there to come before the quantization.
  void visit_float(const Node& node) {
    const ValueId output = node.outputs[0];
    const bool reads_float = stays_float_[output] || is_dynamic_[output] || node.op.is<ops::Normalize>() ||
                             drops_elements(node.op) || (wanted_[output] && scaled_input(graph_, node));
    placement_.reads_float[output] = reads_float;
    if (is_dynamic_[output]) return;
    for (const ValueId input : node.inputs) (reads_float ? stays_float_ : is_operand_)[input] = true;
  }

  void visit_integer(const Node& node) {
    const ValueId output = node.outputs[0], table_source = paths_.table_source(output);
    const ValueId previous = placement_.epilogues.previous(output);
    const std::optional<size_t> gate = has_epilogues_ ? gate_input(graph_, node) : std::nullopt;
    for (const ValueId input : node.inputs) {
      if (!is_activation(graph_, input) || (gate && input == node.inputs[*gate])) continue;
      if (input == previous || (previous != kNoValue && is_scaled_residual(input))) {
        placement_.is_fused[input] = true;
        continue;
      }
      wanted_[table_source == kNoValue || placement_.is_fused[output] ? input : table_source] = true;
      if (node.op.is<ops::Concat>()) {
        concatenated_.emplace_back(input, output);
      } else if (keeps_params(node.op)) {
        sets_.join(input, output);
      } else {
        is_operand_[input] = true;
      }
    }
  }

  // An epilogue gives its residual a scale for each channel.
  bool is_scaled_residual(ValueId value) const {
    const Node* node = graph_.producer(value);
    return node && uses_[value] == 1 && placement_.epilogues.previous(value) == kNoValue &&
           scaled_input(graph_, *node);
  }

  const Graph& graph_;
  const ExcludedNodes& excluded_;
  bool has_epilogues_;
  std::vector<bool> is_dynamic_;
  Placement placement_;
  IntegerPaths paths_;
  std::vector<int64_t> uses_ = count_uses(graph_);
  std::vector<bool> wanted_ = no_values(), is_operand_ = no_values(), stays_float_ = no_values();
  DisjointSets sets_{graph_.value_count()};
  Merges concatenated_;
};

void give_own_params(Placement& placement, ValueId value) {
  if (!placement.roots[value]) placement.calibrated.push_back(value);
  placement.roots[value] = value;
}

// An engine that fuses a residual Add into the preceding layer needs the skip input quantized too.
Placement at_layer_inputs(const Graph& graph, const ExcludedNodes& excluded) {
  Placement placement{.roots = std::vector<std::optional<ValueId>>(graph.value_count()),
                      .reads_float = std::vector(graph.value_count(), true)};
  const auto is_layer = [&](const Node* node) {
    return node && !excluded[node->outputs[0]] && is_integer_layer(graph, *node);
  };
  for (const Node& node : graph.nodes()) {
    if (!is_layer(&node)) continue;
    give_own_params(placement, node.inputs[0]);
    placement.reads_float[node.outputs[0]] = false;
  }
  for (const Node& node : graph.nodes()) {
    if (!joins_two_activations(graph, node, ops::BinaryKind::kAdd) || !worth_quantizing_for(graph, node) ||
        excluded[node.outputs[0]])
      continue;
    for (const size_t side : {0, 1}) {
      const Node* result = graph.producer(node.inputs[side]);
      if (!is_layer(result) || graph.type(result->inputs[1]).rank() == 2 ||
          placement.roots[node.inputs[side]])
        continue;
      give_own_params(placement, node.inputs[1 - side]);
      placement.reads_float[node.outputs[0]] = false;
      break;
    }
  }
  return placement;
}

Placement everywhere(const Graph& graph, const ExcludedNodes& excluded,
                     const std::function<bool(ValueId)>& is_finite) {
  Placement placement{.roots = std::vector<std::optional<ValueId>>(graph.value_count()),
                      .reads_float = std::vector<bool>(graph.value_count()),
                      .quantizes_constants = true};
  std::vector<bool> leads_to_layer(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool is_layer = is_integer_layer(graph, *node);
    if (!is_layer &&
        std::ranges::none_of(node->outputs, [&](ValueId output) { return leads_to_layer[output]; }))
      continue;
    for (const ValueId input : node->inputs) leads_to_layer[input] = true;
    for (const ValueIds* values : {&node->inputs, &node->outputs}) {
      for (const ValueId value : *values) {
        if (!excluded[node->outputs[0]] && leads_to_layer[value] && is_activation(graph, value) &&
            (is_layer || is_finite(value)))
          give_own_params(placement, value);
      }
    }
    // Qualcomm's compiler refuses a layer with quantized inputs and a float output.
    if (const ValueId result = node->outputs[0];
        is_layer && !excluded[result] && !leads_to_layer[result] && is_finite(result)) {
      give_own_params(placement, result);
      placement.quantized_outputs.push_back(result);
    }
  }
  // An operator that only moves data keeps its input's scale and zero point.
  for (const Node& node : graph.nodes()) {
    if (only_selects_elements(node.op) && placement.roots[node.inputs[0]] && placement.roots[node.outputs[0]])
      placement.roots[node.outputs[0]] = placement.roots[node.inputs[0]];
  }
  return placement;
}

}  // namespace

Placement place_qdq(const Graph& graph, const ExcludedNodes& excluded, QdqPolicy qdq_policy,
                    const std::function<bool(ValueId)>& is_finite, const std::vector<bool>& is_dynamic) {
  if (qdq_policy == QdqPolicy::kEverywhere) return everywhere(graph, excluded, is_finite);
  return qdq_policy == QdqPolicy::kLayerInputs
             ? at_layer_inputs(graph, excluded)
             : BetweenLayers(graph, excluded, qdq_policy == QdqPolicy::kAfterEpilogues, is_dynamic).place();
}

void merge_close_params(Placement& placement, const std::vector<float>& scales) {
  constexpr float kMaxCoarsening = 3;
  DisjointSets sets(scales.size());
  std::vector<float> finest = scales, coarsest = scales;  // by leader
  for (const auto& [input, output] : std::exchange(placement.optional_merges, {})) {
    const ValueId a = sets.root(*placement.roots[input]), b = sets.root(*placement.roots[output]);
    const float fine = std::min(finest[a], finest[b]), coarse = std::max(coarsest[a], coarsest[b]);
    if (coarse > kMaxCoarsening * fine) continue;
    sets.join(a, b);
    finest[sets.root(a)] = fine;
    coarsest[sets.root(a)] = coarse;
  }
  for (std::optional<ValueId>& root : placement.roots) {
    if (root) root = sets.root(*root);
  }
}

}  // namespace edgewise
