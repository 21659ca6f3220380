#include "compiler/quant/equalization/equalize.h"

#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "compiler/quant/equalization/factors.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

bool are_all_one(const Factors& factors) {
  return std::ranges::all_of(factors, [](float factor) { return factor == 1; });
}

Factors divided(Factors a, const Factors& b) {
  std::ranges::transform(a, b, a.begin(), std::divides());
  return a;
}

// Copies a graph with its channels rescaled.
class Rescaler {
 public:
  Rescaler(const Graph& graph, const Statistics& statistics, const ChannelMap& map, ChannelFactors factors)
      : graph_(graph), statistics_(statistics), map_(map), factors_(std::move(factors)), copier_(graph) {
    for (const std::vector<ChannelSource>& group : map.groups) {
      for (const ChannelSource& source : group) sources_[source.node] = &source;
    }
  }

  Result<Equalized> run() && {
    for (const NamedValue& input : graph_.inputs())
      estimate(copier_(input.value)) = statistics_.values[input.value];
    for (const Node* node : copier_.live_nodes()) {
      const std::optional<Layer> layer = Layer::of(graph_, *node);
      EW_TRY(layer ? copy_layer(*layer) : copy_other(*node));
      for (const ValueId output : node->outputs) estimate(copier_(output)) = scaled_histogram(output);
    }
    result_.graph = copier_.finish();
    result_.estimates.resize(result_.graph.value_count());
    return std::move(result_);
  }

 private:
  using Means = ChannelSource::Means;

  Factors factors_of(ValueId value, int64_t axis) const { return factors_.along(graph_, map_, value, axis); }

  bool is_scaled(ValueId value) const {
    return map_.channels[value] &&
           std::ranges::any_of(map_.channels[value]->values<int32_t>(),
                               [&](int32_t c) { return factors_.by_channel[c] != 1; });
  }

  Histogram& estimate(ValueId new_value) {
    result_.estimates.resize(copier_.to().value_count());
    return result_.estimates[new_value];
  }

  static Histogram extremes(const Range& range) {
    return {range, {{range.low, range.low, 1}, {range.high, range.high, 1}}};
  }

  Histogram scaled_histogram(ValueId value) const {
    const Histogram& before = statistics_.values[value];
    if (!is_scaled(value) || before.bins.empty()) return before;
    Range range;
    for (const int32_t channel : map_.channels[value]->values<int32_t>()) {
      const Range own = factors_.ranges[channel].value_or(before.range);
      range.include({own.low * factors_.by_channel[channel], own.high * factors_.by_channel[channel]});
    }
    return extremes(range);
  }

  Result<ValueId> add_mul(ValueId new_value, const Factors& factors, int64_t axis) {
    if (are_all_one(factors)) return new_value;
    Graph& to = copier_.to();
    Shape shape(to.type(new_value).rank() - axis, 1);
    shape[0] = std::ssize(factors);
    const ValueId product = EW_TRY(
        to.add(ops::Binary{ops::BinaryKind::kMul}, {new_value, to.add_constant(Tensor::of(shape, factors))}));
    const Range range = estimate(new_value).range;
    estimate(product) =
        extremes({range.low * std::ranges::max(factors), range.high * std::ranges::max(factors)});
    return product;
  }

  ValueId scaled_list(ValueId constant, const Factors& factors) {
    std::vector<float> values = graph_.constant(constant)->to_vector<float>();
    std::ranges::transform(values, factors, values.begin(), std::multiplies());
    return are_all_one(factors) ? copier_(constant) : copier_.to().add_constant(Tensor::list(values));
  }

  Result<void> copy_layer(const Layer& layer) {
    const int64_t axis = input_channel_axis(graph_, layer);
    const Factors& own = factors_.of_own_mul[result_.factors.size()];
    const Factors& read = result_.factors.emplace_back(own.empty() ? factors_of(layer.input(), axis) : own);
    const Factors made = factors_of(layer.output(), axis);
    ValueId input = copier_(layer.input());
    if (!own.empty()) {
      const auto [product, is_new] = products_.try_emplace({input, axis});
      if (is_new) {
        product->second = EW_TRY(add_mul(input, own, axis));
        // Smoothing raises no channel above the widest.
        const float peak = statistics_.values[layer.input()].range.magnitude(),
                    low = estimate(product->second).range.low;
        estimate(product->second) = extremes({std::max(low, -peak), peak});
      }
      input = product->second;
    }
    const ValueId weights = are_all_one(read) && are_all_one(made)
                                ? copier_(layer.node->inputs[ops::Conv::kWeights])
                                : copier_.to().add_constant(layer.scaled_weights(made, read));
    return copier_.replace(*layer.node, layer.node->op,
                           {input, weights, scaled_list(layer.node->inputs[ops::Conv::kBias], made)});
  }

  Result<void> copy_other(const Node& node) {
    const ValueId output = node.outputs[0];
    const auto found = sources_.find(&node);
    const ChannelSource* source = found == sources_.end() ? nullptr : found->second;
    ValueIds inputs = copier_(node.inputs);
    if (source && source->means == Means::kWeights) {
      for (const size_t i : {ops::Normalize::kGains, ops::Normalize::kBias})
        inputs[i] = scaled_list(node.inputs[i], factors_of(output, source->axis));
    }
    // What an average or a gate carries over from its input needs no Mul, or a Mul on a small tensor.
    const std::optional<size_t> gate = gate_input(graph_, node);
    const bool carries = gate || is_global_average(graph_, node);
    const ValueId carried = node.inputs[gate ? 1 - *gate : 0];
    const bool changes = carries && (is_scaled(carried) || is_scaled(output)) &&
                         map_.along(graph_, carried, 1) != map_.along(graph_, output, 1);
    const Factors change = changes ? divided(factors_of(output, 1), factors_of(carried, 1)) : Factors();
    if (gate) inputs[*gate] = EW_TRY(add_mul(inputs[*gate], change, 1));
    for (size_t i = 0; !gate && node.op.is<ops::Binary>() && i < inputs.size(); ++i)
      inputs[i] = EW_TRY(unscaled(node.inputs[i]));
    EW_TRY(copier_.replace(node, node.op, inputs));

    const bool ends_in_mul = carries ? !gate : source && source->means == Means::kMul;
    if (!ends_in_mul) return {};
    estimate(copier_(output)) =
        carries && is_scaled(carried) ? scaled_histogram(carried) : statistics_.values[output];
    const int64_t axis = carries ? 1 : source->axis;
    copier_.map(output, EW_TRY(add_mul(copier_(output), carries ? change : factors_of(output, axis), axis)));
    return {};
  }

  // A residual in its own units.
  Result<ValueId> unscaled(ValueId value) {
    if (!is_scaled(value)) return copier_(value);
    const Shape& shape = map_.channels[value]->shape();
    const int64_t axis = std::ranges::max_element(shape) - shape.begin();
    const Factors factors = factors_of(value, axis);
    const ValueId restored =
        EW_TRY(add_mul(copier_(value), divided(Factors(factors.size(), 1), factors), axis));
    estimate(restored) = statistics_.values[value];
    return restored;
  }

  const Graph& graph_;
  const Statistics& statistics_;
  const ChannelMap& map_;
  ChannelFactors factors_;
  Copier copier_;
  std::map<const Node*, const ChannelSource*> sources_;
  std::map<std::pair<ValueId, int64_t>, ValueId> products_;
  Equalized result_;
};

}  // namespace

Result<Equalized> equalize(const Graph& graph, const Statistics& statistics, const QuantTarget& target,
                           bool per_tensor) {
  // Per-tensor weights could not take a depthwise layer's factors.
  std::optional<Placement> placement;
  if (target.has_epilogues && !per_tensor) {
    ExcludedNodes excluded(graph.value_count());
    exclude_box_decoding(graph, excluded);
    placement = place_qdq(graph, excluded, QdqPolicy::kAfterEpilogues, nullptr);
  }
  const ChannelMap map = ChannelMap::trace(graph, placement ? &*placement : nullptr);
  return Rescaler(graph, statistics, map, choose_factors(graph, statistics, map, target, per_tensor)).run();
}

}  // namespace edgewise
