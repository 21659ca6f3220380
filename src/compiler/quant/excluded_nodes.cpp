#include "compiler/quant/excluded_nodes.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "compiler/graph/selection.h"
#include "compiler/quant/layers.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// The ONNX operator types that a node may have come from.
std::vector<std::string_view> types_of(const Graph& graph, const Node& node) {
  if (const std::optional<Layer> layer = Layer::of(graph, node)) {
    if (layer->is_dense()) return {graph.type(layer->input()).rank() == 2 ? "Gemm" : "MatMul"};
    return layer->is_depthwise() ? std::vector<std::string_view>{"Conv", "DepthwiseConv"}
                                 : std::vector<std::string_view>{"Conv"};
  }
  if (const auto* binary = node.op.as<ops::Binary>()) return {name_of(binary->kind)};
  if (const auto* unary = node.op.as<ops::Unary>())
    return unary->kind == ops::UnaryKind::kClamp ? std::vector<std::string_view>{"Relu", "Clip"}
                                                 : std::vector{name_of(unary->kind)};
  if (const auto* pool = node.op.as<ops::Pool>())
    return {pool->kind == ops::PoolKind::kMax ? "MaxPool" : "AveragePool"};
  if (const auto* reduce = node.op.as<ops::Reduce>(); reduce && reduce->kind == ops::ReduceKind::kMean)
    return {"ReduceMean", "GlobalAveragePool"};
  if (node.op.is<ops::Normalize>())
    return {"LayerNormalization", "GroupNormalization", "InstanceNormalization"};
  return {node.op.name()};
}

// Exporters put brackets in names, so a pattern also matches itself literally.
bool matches_pattern(const std::string& pattern, const std::string& name) {
  return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// Marks the nodes that pass the test. Returns whether there were any.
bool mark_nodes(const Graph& graph, ExcludedNodes& excluded, const std::function<bool(const Node&)>& test) {
  bool any = false;
  for (const Node& node : graph.nodes()) {
    if (test(node)) excluded[node.outputs[0]] = any = true;
  }
  return any;
}

}  // namespace

Result<ExcludedNodes> find_excluded_nodes(const Graph& model, const Graph& baseline,
                                          const std::vector<std::string>& patterns,
                                          const std::vector<std::string>& types) {
  ExcludedNodes excluded(baseline.value_count());
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const Node& node) { return matches_pattern(pattern, node.name); };
    if (mark_nodes(baseline, excluded, matches)) continue;
    if (std::ranges::any_of(model.nodes(), matches))
      return invalid("--keep-float: '{}' is folded into a neighbouring layer", pattern)
          .hint("name that layer, as `bench --profile` does")
          .about("keep-float");
    return invalid("--keep-float: no node is called '{}'", pattern)
        .hint("`inspect` lists the names; * and ? make a pattern")
        .about("keep-float");
  }
  for (const std::string& type : types) {
    const auto matches = [&](const Node& node) {
      return std::ranges::count(types_of(baseline, node), lower_case(type), lower_case) > 0;
    };
    if (mark_nodes(baseline, excluded, matches)) continue;
    std::set<std::string_view> present;
    for (const Node& node : baseline.nodes()) present.insert(types_of(baseline, node).back());
    return invalid("--keep-float-types: the model has no {} left after fusion", type)
        .hint("the fused model has {}", join(present))
        .about("keep-float-types");
  }
  return excluded;
}

void exclude_box_decoding(const Graph& graph, ExcludedNodes& excluded) {
  std::vector<bool> leads_to_layer(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const std::optional<Layer> layer = Layer::of(graph, *node);
    const bool is_early =
        std::ranges::any_of(node->outputs, [&](ValueId output) { return leads_to_layer[output]; });
    const Node* source = layer && !is_early ? graph.producer(layer->input()) : nullptr;
    while (source && only_selects_elements(source->op)) source = graph.producer(source->inputs[0]);
    if (source && source->op.is<ops::Softmax>()) {
      excluded[node->outputs[0]] = true;
    } else if (layer || is_early) {
      for (const ValueId input : node->inputs) leads_to_layer[input] = true;
    }
  }
}

void exclude_neighbours(const Graph& graph, ExcludedNodes& excluded) {
  std::vector<bool> is_float(graph.value_count());
  for (const Node& node : graph.nodes()) {
    const bool follows_float = std::ranges::all_of(
        node.inputs, [&](ValueId input) { return is_float[input] || graph.constant(input); });
    if (follows_float && graph.macs(node) == 0) excluded[node.outputs[0]] = true;
    for (const ValueId output : node.outputs) is_float[output] = excluded[node.outputs[0]];
  }
  std::vector<bool> has_float_reader(graph.value_count()), has_other_reader(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const ValueId output = node->outputs[0];
    if (graph.macs(*node) == 0 && has_float_reader[output] && !has_other_reader[output])
      excluded[output] = true;
    for (const ValueId input : node->inputs)
      (excluded[output] ? has_float_reader : has_other_reader)[input] = true;
  }
}

std::string abbreviated_list(const std::vector<std::string>& names) {
  constexpr size_t kMaxNamed = 4;
  const std::string first = join(std::span(names).first(std::min(names.size(), kMaxNamed)),
                                 [](const std::string& name) { return "'" + name + "'"; });
  return names.size() > kMaxNamed ? fmt::format("{} and {} more", first, names.size() - kMaxNamed) : first;
}

}  // namespace edgewise
