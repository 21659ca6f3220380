#include "compiler/quant/dynamic_layers.h"

#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "engine/ops/normalize.h"

namespace edgewise {

DynamicLayers find_dynamic_candidates(const Quantizer& quantizer, double min_gain, double max_share_of_time) {
  // Costs are in multiply-accumulates: of a pass over a float tensor, and of the steps that make the scales.
  constexpr double kCostOfElement = 20, kFixedCost = 6e4;
  struct Input {
    std::vector<size_t> readers;
    double gain = 0, cost = 0;
  };
  const Graph& graph = quantizer.graph();
  std::map<ValueId, Input> by_value;
  double macs = kFixedCost / 4 * std::ssize(graph.nodes());
  for (size_t i = 0; i < quantizer.ops().size(); ++i) {
    const QuantizableOp& op = quantizer.ops()[i];
    const std::optional<Layer> layer = Layer::of(graph, *op.node);
    macs += static_cast<double>(op.macs);
    if (!layer || layer->is_depthwise()) continue;
    Input& input = by_value[layer->input()];
    input.readers.push_back(i);
    input.gain = quantizer.gain_of_dynamic(op);
    input.cost = kFixedCost * input.readers.size() + kCostOfElement *
                                                         (layer->geometry.window.is_padded() ? 2 : 1) *
                                                         graph.type(layer->input()).elements();
  }
  // A tensor that other operators read quantized, as in a residual stream, needs its fixed scale anyway.
  const std::vector<int64_t> uses = count_uses(graph);
  std::vector<Input> inputs;
  for (const auto& [value, input] : by_value) {
    const Node* source = graph.producer(value);
    const bool is_float = source && source->op.is<ops::Normalize>();
    if (input.gain >= min_gain && (is_float || uses[value] == std::ssize(input.readers)))
      inputs.push_back(input);
  }
  std::ranges::stable_sort(inputs, std::greater(),
                           [](const Input& input) { return (input.gain - 1) / input.cost; });
  std::vector<bool> is_dynamic(quantizer.ops().size());
  double room = max_share_of_time * macs;
  for (const Input& input : inputs) {
    if (input.cost > room) continue;
    room -= input.cost;
    for (const size_t reader : input.readers) is_dynamic[reader] = true;
  }

  return {is_dynamic, max_share_of_time - room / macs};
}

}  // namespace edgewise
