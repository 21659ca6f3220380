#include "compiler/quant/exemptions.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "compiler/graph/picking.h"
#include "compiler/quant/layers.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// What ONNX calls the operators that a node may have come from.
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

// Exporters put brackets in names, so a name also stands for itself.
bool matches_pattern(const std::string& pattern, const std::string& name) {
  return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// Marks the nodes that pass the test, and says whether there were any.
bool mark_nodes(const Graph& graph, Exemptions& exempt, const std::function<bool(const Node&)>& test) {
  bool any = false;
  for (const Node& node : graph.nodes()) {
    if (test(node)) exempt[node.outputs[0]] = any = true;
  }
  return any;
}

}  // namespace

Result<Exemptions> exemptions_for(const Graph& model, const Graph& baseline,
                                  const std::vector<std::string>& patterns,
                                  const std::vector<std::string>& types) {
  Exemptions exempt(baseline.value_count());
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const Node& node) { return matches_pattern(pattern, node.name); };
    if (mark_nodes(baseline, exempt, matches)) continue;
    if (std::ranges::any_of(model.nodes(), matches))
      return invalid("--keep-float: '{}' is folded into a layer beside it", pattern)
          .hint("name that layer, as `bench --profile` does");
    return invalid("--keep-float: no node is called '{}'", pattern)
        .hint("`inspect` lists the names; * and ? make a pattern");
  }
  for (const std::string& type : types) {
    const auto matches = [&](const Node& node) {
      return std::ranges::count(types_of(baseline, node), lower_case(type), lower_case) > 0;
    };
    if (mark_nodes(baseline, exempt, matches)) continue;
    std::set<std::string_view> present;
    for (const Node& node : baseline.nodes()) present.insert(types_of(baseline, node).back());
    return invalid("--keep-float-types: the model has no {} of its own, once it is fused", type)
        .hint("it has {}", join(present));
  }
  return exempt;
}

void exempt_decoding_tails(const Graph& graph, Exemptions& exempt) {
  std::vector<bool> leads_to_layer(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const std::optional<Layer> layer = Layer::of(graph, *node);
    const bool is_early =
        std::ranges::any_of(node->outputs, [&](ValueId output) { return leads_to_layer[output]; });
    const Node* source = layer && !is_early ? graph.producer(layer->input()) : nullptr;
    while (source && only_picks(source->op)) source = graph.producer(source->inputs[0]);
    if (source && source->op.is<ops::Softmax>()) {
      exempt[node->outputs[0]] = true;
    } else if (layer || is_early) {
      for (const ValueId input : node->inputs) leads_to_layer[input] = true;
    }
  }
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 4;
  const std::string first = join(std::span(names).first(std::min(names.size(), kMostNamed)),
                                 [](const std::string& name) { return "'" + name + "'"; });
  return names.size() > kMostNamed ? fmt::format("{} and {} more", first, names.size() - kMostNamed) : first;
}

}  // namespace edgewise
