#include "compiler/quant/equalization/channels.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/graph/selection.h"
#include "compiler/quant/disjoint_sets.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

// The first axis on which the channels vary, and the one past the last.
std::pair<int64_t, int64_t> varying_axes(const Shape& shape) {
  const auto varies = [](int64_t size) { return size > 1; };
  return {std::ranges::find_if(shape, varies) - shape.begin(),
          shape.rend() - std::find_if(shape.rbegin(), shape.rend(), varies)};
}

bool varies_only_on(const Tensor& channels, int64_t axis) {
  return channels.shape()[axis] == channels.elements();
}

// A reshape keeps the channels apart if whole axes of its result hold them, as in a channel shuffle.
std::optional<Tensor> reshaped_channels(const Tensor& channels, const TensorType& from,
                                        const TensorType& to) {
  const auto [first, end] = varying_axes(channels.shape());
  if (first >= end || from.extent(first, end) != channels.elements()) return std::nullopt;
  for (int64_t start = 0; start < to.rank(); ++start) {
    for (int64_t stop = start + 1; to.extent(0, start) == from.extent(0, first) && stop <= to.rank();
         ++stop) {
      if (to.extent(start, stop) != channels.elements()) continue;
      Shape shape(to.rank(), 1);
      std::copy(to.shape.begin() + start, to.shape.begin() + stop, shape.begin() + start);
      return channels.reshaped(shape);
    }
  }
  return std::nullopt;
}

class ChannelTracer {
 public:
  ChannelTracer(const Graph& graph, const Placement* placement) : graph_(graph), placement_(placement) {
    map_.channels.resize(graph.value_count());
  }

  ChannelMap trace() && {
    for (const Node& node : graph_.nodes()) {
      const ValueId output = node.outputs[0];
      if (is_activation(graph_, output) && !ends_an_epilogue(node) && (map_.channels[output] = carried(node)))
        continue;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!undoes_scaling(node, i)) block(node.inputs[i]);
      }
      if (is_activation(graph_, output)) add_source(node);
    }
    for (const NamedValue& output : graph_.outputs()) block(output.value);
    std::map<uint32_t, std::vector<ChannelSource>> groups;
    for (uint32_t i = 0; i < sources_.size(); ++i) {
      if (!is_blocked_[i]) groups[joined_.root(i)].push_back(sources_[i]);
    }
    for (auto& entry : groups) map_.groups.push_back(std::move(entry.second));
    return std::move(map_);
  }

 private:
  using Means = ChannelSource::Means;

  template <class Visitor>
  void for_each_source(ValueId value, const Visitor& visit) {
    if (!map_.channels[value]) return;
    for (const int32_t channel : map_.channels[value]->values<int32_t>()) {
      if (channel != kFixedChannel) visit(source_of_[channel]);
    }
  }

  void block(ValueId value) {
    for_each_source(value, [&](uint32_t source) { is_blocked_[source] = true; });
  }

  bool is_stored_quantized(ValueId value) const {
    return placement_ && (placement_->roots[value] || placement_->is_fused[value]);
  }

  bool is_channel_gate(const Node& node) const {
    const std::optional<size_t> gate = gate_input(graph_, node);
    if (!gate || graph_.type(node.outputs[0]).rank() != 4) return false;
    const Shape& shape = graph_.shape(node.outputs[0]);
    return graph_.shape(node.inputs[*gate]) == Shape{shape[0], shape[1], 1, 1};
  }

  // Whether the engine can give the node's result new scales for nothing.
  bool ends_an_epilogue(const Node& node) const {
    const ValueId output = node.outputs[0];
    if (!is_stored_quantized(output) || placement_->reads_float[output] || node.op.is<ops::Reshape>())
      return false;
    return placement_->epilogues.previous(output) != kNoValue || is_global_average(graph_, node) ||
           is_channel_gate(node);
  }

  int64_t output_channel_axis(const Node& node) const {
    const Node* head = &node;
    while (placement_ && placement_->epilogues.previous(head->outputs[0]) != kNoValue)
      head = graph_.producer(placement_->epilogues.previous(head->outputs[0]));
    const auto* norm = head->op.as<ops::Normalize>();
    const bool is_last =
        norm ? norm->groups == 0 : head->op.is<ops::Conv>() && graph_.type(head->inputs[1]).rank() == 2;
    return is_last ? graph_.type(node.outputs[0]).rank() - 1 : 1;
  }

  bool undoes_scaling(const Node& node, size_t index) const {
    const ValueId input = node.inputs[index], output = node.outputs[0];
    if (!map_.channels[input]) return true;
    if (const std::optional<Layer> layer = Layer::of(graph_, node))
      return varies_only_on(*map_.channels[input], input_channel_axis(graph_, *layer));
    if (!placement_ || placement_->reads_float[output] || !placement_->roots[input]) return false;
    const ValueId previous = placement_->epilogues.previous(output);
    const bool is_residual = previous != kNoValue && previous != input;
    const bool is_pooled_or_gated =
        ends_an_epilogue(node) &&
        (is_global_average(graph_, node) || (is_channel_gate(node) && gate_input(graph_, node) != index));
    return (is_residual || is_pooled_or_gated) &&
           varies_only_on(*map_.channels[input], output_channel_axis(node));
  }

  void add_source(const Node& node) {
    const ValueId output = node.outputs[0];
    const auto* norm = node.op.as<ops::Normalize>();
    const bool has_weights = Layer::of(graph_, node) ||
                             (norm && graph_.constant(node.inputs[1]) && graph_.constant(node.inputs[2]));
    const ops::Clamp clamp = !has_weights ? ops::Clamp{}
                             : norm       ? norm->clamp
                                          : node.op.as<ops::Conv>()->clamp;
    if (has_weights ? !commutes(clamp) : !ends_an_epilogue(node)) return;
    const int64_t axis = output_channel_axis(node);
    const auto count = static_cast<int32_t>(graph_.shape(output)[axis]);
    const Means means = has_weights ? Means::kWeights : is_channel_gate(node) ? Means::kGate : Means::kMul;
    source_of_.resize(map_.count + count, sources_.size());
    sources_.push_back({&node, means, axis, map_.count, count, std::isfinite(clamp.high)});
    is_blocked_.push_back(false);
    Shape shape(graph_.type(output).rank(), 1);
    shape[axis] = count;
    std::vector<int32_t> channels(count);
    std::iota(channels.begin(), channels.end(), std::exchange(map_.count, map_.count + count));
    map_.channels[output] = Tensor::of(shape, channels);
  }

  static bool commutes(const ops::Clamp& clamp) {
    return clamp.is_open() || (clamp.low == 0 && clamp.high > 0);
  }

  // The channels after an operator that commutes with per-channel scaling.
  std::optional<Tensor> carried(const Node& node) {
    if (const auto* concat = node.op.as<ops::Concat>()) return concatenated(node, concat->axis);
    const std::optional<size_t> gate = gate_input(graph_, node);
    const ValueId input = node.inputs[gate ? 1 - *gate : 0];
    if (!map_.channels[input]) return std::nullopt;
    const Tensor& channels = *map_.channels[input];
    const TensorType &from = graph_.type(input), &to = graph_.type(node.outputs[0]);
    if (gate) block(node.inputs[*gate]);
    if (const auto* unary = node.op.as<ops::Unary>())
      return unary->kind == ops::UnaryKind::kLeakyRelu ||
                     (unary->kind == ops::UnaryKind::kClamp && unary->alpha == 0 && std::isinf(unary->beta))
                 ? map_.channels[input]
                 : std::nullopt;
    if (node.op.is<ops::Reshape>()) return reshaped_channels(channels, from, to);
    if (node.op.is<ops::Transpose>()) return apply_op(node.op, {channels}).take();
    if (const auto* whole = node.op.as<ops::Slice>()) {
      ops::Slice slice = *whole;
      for (int64_t axis = 0; axis < from.rank(); ++axis) {
        if (channels.shape()[axis] == 1)
          std::tie(slice.starts[axis], slice.steps[axis], slice.shape[axis]) = std::tuple(0, 1, 1);
      }
      return apply_op(slice, {channels}).take();
    }
    if (!gate && !keeps_channels_apart(node, channels)) return std::nullopt;
    // The peaks of a clipped tensor are lost in an average, and with them the room that its channels have.
    bool is_clipped = false;
    for_each_source(input, [&](uint32_t source) { is_clipped |= sources_[source].has_upper_clip; });
    return is_clipped && !only_selects_elements(node.op) && !node.op.is<ops::Pad>() ? std::nullopt
                                                                                    : map_.channels[input];
  }

  // Pooling, resizing and padding, if they act on other axes.
  bool keeps_channels_apart(const Node& node, const Tensor& channels) const {
    const auto* reduce = node.op.as<ops::Reduce>();
    const auto* resize = node.op.as<ops::Resize>();
    const Tensor* fill = node.op.is<ops::Pad>() ? graph_.constant(node.inputs[1]) : nullptr;
    if (node.op.is<ops::Pool>()) return varies_only_on(channels, 1);
    if (!(reduce && reduce->kind == ops::ReduceKind::kMean) &&
        !(resize && resize->method.coordinates != ops::Coordinates::kCrop) &&
        !(fill && fill->to_vector<float>()[0] == 0))
      return false;
    for (int64_t axis = 0; axis < channels.type().rank(); ++axis) {
      if (channels.shape()[axis] > 1 && (graph_.shape(node.outputs[0])[axis] != channels.shape()[axis] ||
                                         (resize && resize->changes(axis))))
        return false;
    }
    return true;
  }

  std::optional<Tensor> concatenated(const Node& node, int64_t axis) {
    std::vector<Tensor> parts;
    for (const ValueId input : node.inputs) {
      Shape shape(graph_.type(input).rank(), 1);
      shape[axis] = graph_.shape(input)[axis];
      const bool fits = map_.channels[input] && map_.channels[input]->shape() == shape;
      if (!fits) block(input);
      parts.push_back(fits ? *map_.channels[input] : Tensor({DType::kInt32, shape}));
    }
    std::optional<uint32_t> first;
    for (const ValueId input : node.inputs)
      for_each_source(input,
                      [&](uint32_t source) { joined_.join(first ? *first : first.emplace(source), source); });
    return first ? std::optional(apply_op(node.op, parts).take()) : std::nullopt;
  }

  const Graph& graph_;
  const Placement* placement_;
  ChannelMap map_;
  std::vector<ChannelSource> sources_;
  std::vector<bool> is_blocked_;     // by source
  std::vector<uint32_t> source_of_;  // by channel
  DisjointSets joined_{graph_.nodes().size()};
};

}  // namespace

ChannelMap ChannelMap::trace(const Graph& graph, const Placement* placement) {
  return ChannelTracer(graph, placement).trace();
}

std::vector<int32_t> ChannelMap::along(const Graph& graph, ValueId value, int64_t axis) const {
  const std::optional<Tensor>& traced = channels[value];
  return traced && varies_only_on(*traced, axis) && traced->elements() == graph.shape(value)[axis]
             ? traced->to_vector<int32_t>()
             : std::vector<int32_t>();
}

}  // namespace edgewise
