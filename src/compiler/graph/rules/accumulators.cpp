// A dynamically quantized model spells out what follows a MatMulInteger or ConvInteger: a Cast of the int32
// accumulators, a product with scales that are computed in each run, and a bias. These rules move all of that
// into the layer's own scales and offsets, so that only vectors of one value per channel are left outside it.
#include <limits>

#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

using ops::BinaryKind;
using ops::QuantizedConv;

// `value` as a scalar or a vector, if it varies along no axis of the layer's output but the channels.
Rewrite as_per_channel(Rewriter& r, ValueId value, const Match<QuantizedConv>& layer) {
  const TensorType &output = r.type(layer.node->outputs[0]), type = r.type(value);
  if (output.shape != r.result().shape) return kNoMatch;
  if (type.elements() == 1) return r.add(ops::Reshape{}, {value}, layer.node);
  const int64_t axis = layer->geometry.channel_axis(output, r.type(layer.input(QuantizedConv::kWeights)));
  const int64_t own_axis = axis - output.rank() + type.rank();
  if (own_axis < 0 || type.shape[own_axis] != type.elements()) return kNoMatch;
  return r.add(ops::Reshape{{type.elements()}}, {value}, layer.node);
}

}  // namespace

// Cast(sums - c) is the layer with a float output, scales of 1 and offsets of -c. The importer subtracts such
// a term for the input's zero point.
Rewrite fuse_cast_of_accumulators(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Cast>() || r.result().dtype != DType::kFloat32) return kNoMatch;
  const auto difference = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!difference || difference->kind != BinaryKind::kSub || !difference->clamp.is_open()) return kNoMatch;
  const auto layer = r.private_producer<QuantizedConv>(difference.input(0));
  if (!layer || layer->output != DType::kInt32) return kNoMatch;
  // Sums that are any longer may wrap around, which only the subtraction in int32 undoes.
  constexpr int64_t kMaxDepth = std::numeric_limits<int32_t>::max() / (255 * 255);
  const TensorType& weights = r.type(layer.input(QuantizedConv::kWeights));
  if (weights.extent(1, weights.rank()) > kMaxDepth) return kNoMatch;
  const ValueId term = EW_TRY(as_per_channel(r, difference.input(1), layer));
  if (term == kNoMatch) return kNoMatch;

  const auto filled = [&](float value) {
    return r.add_constant(Tensor::list(std::vector(weights.shape[0], value)));
  };
  const ValueId real_term = EW_TRY(r.add(node.op, {term}, layer.node));
  const ValueId offsets = EW_TRY(r.add(ops::Binary{BinaryKind::kSub}, {filled(0), real_term}, layer.node));
  return r.add(QuantizedConv{layer->geometry, layer->input_zero, DType::kFloat32, {ops::Clamp{}}},
               {layer.input(QuantizedConv::kInput), layer.input(QuantizedConv::kWeights), filled(1), offsets},
               layer.node);
}

// Does for computed scales and offsets what fold_affine_into_producer does for constant ones.
Rewrite fold_computed_affine(Rewriter& r, const Node& node) {
  const auto* binary = node.op.as<ops::Binary>();
  if (!binary || (binary->kind != BinaryKind::kMul && binary->kind != BinaryKind::kAdd)) return kNoMatch;
  for (const size_t side : {0, 1}) {
    const auto layer = r.private_producer<QuantizedConv>(node.inputs[side]);
    if (!layer || layer->output != DType::kFloat32 || !layer->rounding.clamp.is_open() ||
        !layer->epilogue.empty() || layer.node->inputs.size() > QuantizedConv::kResidual)
      continue;
    const ValueId operand = EW_TRY(as_per_channel(r, node.inputs[1 - side], layer));
    if (operand == kNoMatch) continue;
    ValueIds inputs = layer.node->inputs;
    for (const size_t index : {QuantizedConv::kScales, QuantizedConv::kOffsets}) {
      if (index == QuantizedConv::kOffsets || binary->kind == BinaryKind::kMul)
        inputs[index] = EW_TRY(r.add(ops::Binary{binary->kind}, {inputs[index], operand}, layer.node));
    }
    QuantizedConv fused = *layer.op;
    fused.rounding.clamp = binary->clamp;
    return r.add(fused, inputs, layer.node);
  }
  return kNoMatch;
}

}  // namespace edgewise::rules
