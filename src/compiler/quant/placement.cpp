#include "compiler/quant/placement.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "compiler/graph/copier.h"
#include "compiler/graph/picking.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

bool keeps_grid(const Op& op) { return only_picks(op) || op.is<ops::Concat>() || op.is<ops::Pad>(); }

bool drops_elements(const Op& op) { return op.is<ops::Slice>() || op.is<ops::Gather>(); }

// Whether an error of half a level in an input stays small in the result, as it would not in an exponential.
bool suits_a_table(const Graph& graph, const Node& node) {
  if (const auto* unary = node.op.as<ops::Unary>()) {
    using enum ops::UnaryKind;
    constexpr std::array kGentle = {kAbs,       kClamp,     kElu, kErf,     kGelu, kGeluTanh, kHardSigmoid,
                                    kHardSwish, kLeakyRelu, kNeg, kSigmoid, kSilu, kSoftplus, kTanh};
    return std::find(kGentle.begin(), kGentle.end(), unary->kind) != kGentle.end();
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

// Whether it is worth rounding a float input for the sake of this node's integer step.
bool always_takes_levels(const Graph& graph, const Node& node) {
  if (joins_two_activations(graph, node, ops::BinaryKind::kAdd))
    return graph.type(node.inputs[0]) == graph.type(node.inputs[1]);
  if (const auto* reduce = node.op.as<ops::Reduce>()) {
    return reduce->kind == ops::ReduceKind::kMean && reduce->axes.size() == 2 &&
           graph.type(node.inputs[0]).rank() == 4;
  }
  return node.op.is<ops::Pool>() || (keeps_grid(node.op) && !drops_elements(node.op));
}

// Which values integer steps could make from the sums of the layers before them, with no float in between.
class Lineage {
 public:
  Lineage(const Graph& graph, const Exemptions& exempt)
      : graph_(graph), from_sums_(graph.value_count()), tables_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      const ValueId output = node.outputs[0];
      if (!is_activation(graph, output) || exempt[output]) continue;
      const bool has_levels = std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
        return from_sums_[input] || !is_activation(graph, input);
      });
      if (has_levels && suits_a_table(graph, node)) tables_[output] = table_of(node);
      const bool has_step = table_source(output) != kNoValue || keeps_grid(node.op) ||
                            always_takes_levels(graph, node) ||
                            joins_two_activations(graph, node, ops::BinaryKind::kMul);
      from_sums_[output] = Layer::of(graph, node) || (has_levels && has_step);
    }
  }

  bool is_from_sums(ValueId value) const { return from_sums_[value]; }
  // The one value that this is an element-wise function of, or kNoValue.
  ValueId table_source(ValueId value) const { return tables_[value].source; }

 private:
  struct Table {
    ValueId source = kNoValue;
    int nodes = 0;
  };

  Table table_of(const Node& node) const {
    constexpr int kMostNodes = 8;
    Table table{kNoValue, 1};
    for (const ValueId input : node.inputs) {
      if (graph_.constant(input) && graph_.type(input).elements() == 1) continue;
      const ValueId source = tables_[input].source == kNoValue ? input : tables_[input].source;
      if (!from_sums_[source] || graph_.type(source) != graph_.type(node.outputs[0])) return {};
      if (table.source != kNoValue && table.source != source) return {};
      table = {source, table.nodes + tables_[input].nodes};
    }
    return table.nodes <= kMostNodes ? table : Table{};
  }

  const Graph& graph_;
  std::vector<bool> from_sums_;
  std::vector<Table> tables_;
};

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

using Joins = std::vector<std::pair<ValueId, ValueId>>;

// Joins each first value whose grid serves nothing else to the second, and returns the other pairs.
Joins join_unread(Groups& groups, const Joins& joins, const std::vector<bool>& is_computed_with) {
  std::vector<bool> is_read(is_computed_with.size());  // by leader
  for (ValueId value = 0; value < is_read.size(); ++value) {
    if (is_computed_with[value]) is_read[groups.leader(value)] = true;
  }
  Joins rest;
  for (const auto& [input, output] : joins) {
    if (is_read[groups.leader(input)]) {
      rest.emplace_back(input, output);
      continue;
    }
    const bool output_is_read = is_read[groups.leader(output)];
    groups.join(input, output);
    is_read[groups.leader(output)] = output_is_read;
  }
  return rest;
}

Placement between_layers(const Graph& graph, const Exemptions& exempt) {
  const Lineage lineage(graph, exempt);
  std::vector<bool> wanted(graph.value_count()), is_computed_with(graph.value_count()),
      stays_float(graph.value_count());
  Groups groups(graph.value_count());
  Joins concatenated;
  Placement placement{.reads_exactly = std::vector<bool>(graph.value_count())};
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const ValueId output = node->outputs[0], table_source = lineage.table_source(output);
    const bool is_integer =
        !exempt[output] &&
        (Layer::of(graph, *node) || (wanted[output] && !stays_float[output] &&
                                     (lineage.is_from_sums(output) || always_takes_levels(graph, *node))));
    // A part that is cut out for float steps may be of quite another size than the part that sets the grid.
    placement.reads_exactly[output] =
        !is_integer && (stays_float[output] || node->op.is<ops::Normalize>() || drops_elements(node->op));
    for (const ValueId input : node->inputs) {
      if (!is_activation(graph, input)) continue;
      if (is_integer) wanted[table_source == kNoValue ? input : table_source] = true;
      if (placement.reads_exactly[output]) {
        stays_float[input] = true;
      } else if (is_integer && node->op.is<ops::Concat>()) {
        concatenated.emplace_back(input, output);
      } else if (is_integer && keeps_grid(node->op)) {
        groups.join(input, output);
      } else {
        is_computed_with[input] = true;
      }
    }
  }
  std::reverse(concatenated.begin(), concatenated.end());
  placement.optional_joins = join_unread(groups, concatenated, is_computed_with);
  for (const auto& [input, output] : placement.optional_joins) is_computed_with[input] = true;
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    placement.leaders.push_back(wanted[value] ? std::optional(groups.leader(value)) : std::nullopt);
    if (wanted[value] && is_computed_with[value]) placement.measured.push_back(value);
  }
  return placement;
}

void give_own_grid(Placement& placement, ValueId value) {
  if (!placement.leaders[value]) placement.measured.push_back(value);
  placement.leaders[value] = value;
}

// An engine that fuses a residual addition into the layer before it needs the other term in 8 bits too.
Placement at_layer_inputs(const Graph& graph, const Exemptions& exempt) {
  Placement placement{.leaders = std::vector<std::optional<ValueId>>(graph.value_count()),
                      .reads_exactly = std::vector(graph.value_count(), true)};
  const auto is_layer = [&](const Node* node) {
    return node && !exempt[node->outputs[0]] && Layer::of(graph, *node);
  };
  for (const Node& node : graph.nodes()) {
    if (!is_layer(&node)) continue;
    give_own_grid(placement, node.inputs[0]);
    placement.reads_exactly[node.outputs[0]] = false;
  }
  for (const Node& node : graph.nodes()) {
    if (!joins_two_activations(graph, node, ops::BinaryKind::kAdd) || !always_takes_levels(graph, node) ||
        exempt[node.outputs[0]])
      continue;
    for (const size_t side : {0, 1}) {
      const Node* sums = graph.producer(node.inputs[side]);
      if (!is_layer(sums) || Layer::of(graph, *sums)->is_dense() || placement.leaders[node.inputs[side]])
        continue;
      give_own_grid(placement, node.inputs[1 - side]);
      placement.reads_exactly[node.outputs[0]] = false;
      break;
    }
  }
  return placement;
}

Placement everywhere(const Graph& graph, const Exemptions& exempt,
                     const std::function<bool(ValueId)>& is_finite) {
  Placement placement{.leaders = std::vector<std::optional<ValueId>>(graph.value_count()),
                      .reads_exactly = std::vector<bool>(graph.value_count()),
                      .rounds_all = true};
  std::vector<bool> leads_to_layer(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool is_layer = Layer::of(graph, *node).has_value();
    if (!is_layer &&
        std::ranges::none_of(node->outputs, [&](ValueId output) { return leads_to_layer[output]; }))
      continue;
    for (const ValueId input : node->inputs) leads_to_layer[input] = true;
    for (const ValueIds* values : {&node->inputs, &node->outputs}) {
      for (const ValueId value : *values) {
        if (!exempt[node->outputs[0]] && leads_to_layer[value] && is_activation(graph, value) &&
            (is_layer || is_finite(value)))
          give_own_grid(placement, value);
      }
    }
    // Qualcomm's compiler refuses a layer that takes levels and gives floats.
    if (const ValueId sums = node->outputs[0];
        is_layer && !exempt[sums] && !leads_to_layer[sums] && is_finite(sums)) {
      give_own_grid(placement, sums);
      placement.ends.push_back(sums);
    }
  }
  // What only moves its elements must keep their grid.
  for (const Node& node : graph.nodes()) {
    if (only_picks(node.op) && placement.leaders[node.inputs[0]] && placement.leaders[node.outputs[0]])
      placement.leaders[node.outputs[0]] = placement.leaders[node.inputs[0]];
  }
  return placement;
}

}  // namespace

Placement place_quantizers(const Graph& graph, const Exemptions& exempt, Boundaries boundaries,
                           const std::function<bool(ValueId)>& is_finite) {
  if (boundaries == Boundaries::kEverywhere) return everywhere(graph, exempt, is_finite);
  return boundaries == Boundaries::kLayerInputs ? at_layer_inputs(graph, exempt)
                                                : between_layers(graph, exempt);
}

void join_close_grids(Placement& placement, const std::vector<float>& steps) {
  constexpr float kMostCoarsening = 3;
  Groups groups(steps.size());
  std::vector<float> finest = steps, coarsest = steps;  // by leader
  for (const auto& [input, output] : std::exchange(placement.optional_joins, {})) {
    const ValueId a = groups.leader(*placement.leaders[input]), b = groups.leader(*placement.leaders[output]);
    const float fine = std::min(finest[a], finest[b]), coarse = std::max(coarsest[a], coarsest[b]);
    if (coarse > kMostCoarsening * fine) continue;
    groups.join(a, b);
    finest[groups.leader(a)] = fine;
    coarsest[groups.leader(a)] = coarse;
  }
  for (std::optional<ValueId>& leader : placement.leaders) {
    if (leader) leader = groups.leader(*leader);
  }
}

}  // namespace edgewise
