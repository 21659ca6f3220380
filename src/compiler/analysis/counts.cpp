#include "compiler/analysis/counts.h"

#include <algorithm>

#include "compiler/analysis/layer.h"

namespace edgewise::analysis {
namespace {

using Measure = std::optional<int64_t> (ModelInfo::Value::*)() const;

Total peak_activations(const ModelInfo& info, Measure measure) {
  // A value lives from the node that makes it to the last that reads it, and the model's outputs to the end.
  const size_t end = std::max<size_t>(info.nodes.size(), 1);
  std::vector<size_t> first(info.values.size(), end), last(info.values.size(), 0);
  const auto touch = [&](const auto& uses, size_t moment) {
    for (const ModelInfo::Use& use : uses) {
      if (!use.value) continue;
      first[*use.value] = std::min(first[*use.value], moment);
      last[*use.value] = moment;
    }
  };
  touch(info.inputs, 0);
  for (size_t i = 0; i < info.nodes.size(); ++i) {
    if (info.nodes[i].is_static) continue;
    touch(info.nodes[i].inputs, i);
    touch(info.nodes[i].outputs, i);
  }
  touch(info.outputs, end - 1);

  Total peak;
  std::vector<int64_t> changes(end + 1);
  for (size_t i = 0; i < info.values.size(); ++i) {
    if (info.values[i].is_static || first[i] == end) continue;
    const std::optional<int64_t> size = (info.values[i].*measure)();
    peak.is_partial |= !size;
    changes[first[i]] += size.value_or(0);
    changes[last[i] + 1] -= size.value_or(0);
  }
  int64_t alive = 0;
  for (const int64_t change : changes) peak.value = std::max(peak.value, alive += change);
  return peak;
}

LayerCounts count_layer(const ModelInfo& info, const ModelInfo::Node& node) {
  const Layer layer(info, node);
  LayerCounts counts{layer.is_convolution() ? fmt::format("Conv {}", layer.convolution_class()) : node.op};
  for (const ModelInfo::Use& output : node.outputs) {
    if (output.value) counts.output_bytes.add(info.values[*output.value].bytes());
  }
  counts.bytes = counts.output_bytes;
  for (const ModelInfo::Use& input : node.inputs) {
    if (input.value) counts.bytes.add(info.values[*input.value].bytes());
  }
  counts.accumulator_figure = layer.accumulator_figure();
  return counts;
}

}  // namespace

Counts count(const ModelInfo& info, const std::vector<Weight>& weights) {
  Counts counts;
  for (const ModelInfo::Node& node : info.nodes) {
    counts.layers.push_back(count_layer(info, node));
    counts.macs.add(node.is_static ? 0 : node.macs);
    ++counts.ops[node.op];
    if (node.op != "Constant") ++counts.classes[counts.layers.back().op_class];
  }
  for (const Weight& weight : weights) {
    const ModelInfo::Value& value = info.values[weight.value];
    LayerCounts& layer = counts.layers[weight.node];
    for (Total* total : {&counts.parameters, &layer.parameters}) total->add(weight.elements);
    for (Total* total : {&counts.parameter_bytes, &layer.parameter_bytes}) total->add(value.bytes());
  }
  counts.peak_activation_bytes = peak_activations(info, &ModelInfo::Value::bytes);
  counts.peak_activation_elements = peak_activations(info, &ModelInfo::Value::elements);
  return counts;
}

}  // namespace edgewise::analysis
