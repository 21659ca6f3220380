#include <cmath>
#include <limits>
#include <numeric>

#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

// The weights minus their zero points, as int8 if they fit. Empty if an int32 accumulator could overflow.
std::optional<Tensor> centred_weights(const Tensor& quantized, const std::vector<float>& zero_points) {
  Tensor centred = quantized.converted(DType::kInt16);
  const size_t length = centred.elements() / zero_points.size();
  bool fits_a_byte = true;
  for (size_t channel = 0; channel < zero_points.size(); ++channel) {
    const auto zero_point = static_cast<int16_t>(zero_points[channel]);
    int64_t magnitude = 0;
    for (int16_t& weight : centred.values<int16_t>().subspan(channel * length, length)) {
      weight = static_cast<int16_t>(weight - zero_point);
      magnitude += std::abs(weight);
      fits_a_byte &= weight >= -128 && weight <= 127;
    }
    if (magnitude * 255 > std::numeric_limits<int32_t>::max()) return std::nullopt;
  }
  return fits_a_byte ? centred.converted(DType::kInt8) : centred;
}

// The operator needs a constant zero point. So it runs with 0 on an input that is padded with the real one,
// and the offsets subtract that zero point's share of each sum.
Rewrite dynamic_conv(Rewriter& r, const Node& node, const Node& input, const Tensor& weights,
                     const std::vector<float>& scales) {
  ops::Conv conv = *node.op.as<ops::Conv>();
  ValueId x = input.inputs[0];
  if (ops::Window& window = conv.geometry.window; window.is_padded()) {
    const ops::Pad pad{{0, window.rows.pad_before, window.columns.pad_before, 0},
                       {0, window.rows.pad_after, window.columns.pad_after, 0}};
    x = EW_TRY(r.add(pad, {x, input.inputs[2]}));
    for (ops::WindowAxis* axis : {&window.rows, &window.columns}) axis->pad_before = axis->pad_after = 0;
  }
  const std::vector<int16_t> values = weights.to_vector<int16_t>();
  std::vector<float> totals = scales;
  for (size_t c = 0, length = values.size() / totals.size(); c < totals.size(); ++c)
    totals[c] *= static_cast<float>(std::accumulate(&values[c * length], &values[c * length] + length, 0));
  const auto times = [&](ValueId scalar, const std::vector<float>& list) {
    return r.add(ops::Binary{ops::BinaryKind::kMul}, {r.add_constant(Tensor::list(list)), scalar});
  };
  const ValueId lowest = EW_TRY(r.add(
      ops::Dequantize{}, {r.add_constant(Tensor::scalar(uint8_t{0})), input.inputs[1], input.inputs[2]}));
  const ValueId share = EW_TRY(times(lowest, totals)), real_scales = EW_TRY(times(input.inputs[1], scales));
  const ValueId offsets =
      EW_TRY(r.add(ops::Binary{ops::BinaryKind::kAdd}, {share, node.inputs[ops::Conv::kBias]}));
  return r.add(ops::QuantizedConv{conv.geometry, 0, DType::kFloat32, {conv.clamp}},
               {x, r.add_constant(weights), real_scales, offsets});
}

}  // namespace

// A convolution of two dequantized tensors becomes an integer convolution with a float output.
Rewrite integer_conv(Rewriter& r, const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || node.inputs.size() > ops::Conv::kResidual) return kNoMatch;
  const std::optional<PerTensorParams> input =
      PerTensorParams::dequantizing(r, node.inputs[ops::Conv::kInput]);
  const auto weights = r.producer<ops::Dequantize>(node.inputs[ops::Conv::kWeights]);
  const Tensor* quantized = weights ? r.constant(weights.input()) : nullptr;
  const Node* source = r.graph().producer(node.inputs[ops::Conv::kInput]);
  const bool is_dynamic = source && is_dynamic_dequantize(r, *source);
  if ((!input && !is_dynamic) || !quantized || size_of(quantized->dtype()) != 1) return kNoMatch;

  auto scales = per_channel(r.constant(weights.input(1)), quantized->shape(), 0);
  const auto zero_points = per_channel(r.constant(weights.input(2)), quantized->shape(), 0);
  const std::optional<Tensor> centred =
      scales && zero_points ? centred_weights(*quantized, *zero_points) : std::nullopt;
  if (!centred) return kNoMatch;
  if (is_dynamic) return dynamic_conv(r, node, *source, *centred, *scales);
  for (float& scale : *scales) scale *= input->scale;
  return r.add(ops::QuantizedConv{conv->geometry, input->zero_point, DType::kFloat32, {conv->clamp}},
               {input->operand, r.add_constant(*centred), r.add_constant(Tensor::list(*scales)),
                node.inputs[ops::Conv::kBias]});
}

// The importer subtracts a term for each channel from the accumulators of a MatMulInteger or ConvInteger, for
// the input's zero point. With a Cast to float after it, that term becomes the layer's offsets, which is
// exact below 2^24. The model's scales stay outside: scaling before the subtraction would round differently,
// and each later layer's quantization would amplify the difference.
Rewrite fuse_cast_of_accumulators(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Cast>() || r.result().dtype != DType::kFloat32) return kNoMatch;
  const auto difference = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!difference || difference->kind != ops::BinaryKind::kSub || !difference->clamp.is_open())
    return kNoMatch;
  const auto layer = r.private_producer<ops::QuantizedConv>(difference.input(0));
  if (!layer || r.type(difference.input(0)) != r.type(node.inputs[0]) || layer->output != DType::kInt32)
    return kNoMatch;
  const TensorType &weights = r.type(layer.input(ops::QuantizedConv::kWeights)),
                   &term = r.type(difference.input(1));
  const int64_t channels = weights.shape[0];
  const int64_t axis = layer->geometry.channel_axis(r.result(), weights) - r.result().rank() + term.rank();
  if (axis < 0 || term.shape[axis] != channels || term.elements() != channels) return kNoMatch;
  // Sums that are any longer may wrap around, which only the subtraction in int32 undoes.
  constexpr int64_t kMaxDepth = std::numeric_limits<int32_t>::max() / (255 * 255);
  if (weights.extent(1, weights.rank()) > kMaxDepth) return kNoMatch;

  ValueId offsets = difference.input(1);
  for (const Op& op : {Op(ops::Reshape{{channels}}), node.op, Op(ops::Unary{ops::UnaryKind::kNeg})})
    offsets = EW_TRY(r.add(op, {offsets}, layer.node));
  const ValueId ones = r.add_constant(Tensor::list(std::vector(channels, 1.0f)));
  return r.add(
      ops::QuantizedConv{layer->geometry, layer->input_zero, DType::kFloat32, {ops::Clamp{}}},
      {layer.input(ops::QuantizedConv::kInput), layer.input(ops::QuantizedConv::kWeights), ones, offsets},
      layer.node);
}

// A Quantize after an integer convolution becomes its requantization.
Rewrite fuse_requantization(Rewriter& r, const Node& node) {
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, &node, ops::Quantize::kName);
  const auto conv = r.private_producer<ops::QuantizedConv>(node.inputs[0]);
  if (!params || !conv || !conv->epilogue.empty()) return kNoMatch;
  ops::QuantizedConv fused = *conv.op;
  fused.output = DType::kUint8;
  fused.rounding = params->rounding(conv->rounding.clamp);
  if (!fused.rounding.check().ok()) return kNoMatch;
  ValueIds inputs = conv.node->inputs;
  const ValueId scale = r.add_constant(Tensor::scalar(params->scale));
  for (const size_t index : {ops::QuantizedConv::kScales, ops::QuantizedConv::kOffsets}) {
    inputs[index] = EW_TRY(r.add(ops::Binary{ops::BinaryKind::kDiv}, {inputs[index], scale}));
  }
  return r.add(fused, inputs, conv.node);
}

Rewrite integer_add(Rewriter& r, const Node& node) {
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, &node, ops::Quantize::kName);
  const auto add = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!params || !add || (add->kind != ops::BinaryKind::kAdd && add->kind != ops::BinaryKind::kSub))
    return kNoMatch;
  const std::optional<PerTensorParams> a = PerTensorParams::dequantizing(r, add.input(0)),
                                       b = PerTensorParams::dequantizing(r, add.input(1));
  const ops::Rounding rounding = params->rounding(add->clamp);
  if (!a || !b || r.type(a->operand) != r.type(b->operand) || !rounding.check().ok()) return kNoMatch;
  const float sign = add->kind == ops::BinaryKind::kSub ? -1 : 1;
  return r.add(ops::QuantizedAdd{a->zero_point, b->zero_point, a->scale / params->scale,
                                 sign * b->scale / params->scale, rounding},
               {a->operand, b->operand}, add.node);
}

Rewrite integer_multiply(Rewriter& r, const Node& node) {
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, &node, ops::Quantize::kName);
  const auto product = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!params || !product || product->kind != ops::BinaryKind::kMul) return kNoMatch;
  const std::optional<PerTensorParams> a = PerTensorParams::dequantizing(r, product.input(0)),
                                       b = PerTensorParams::dequantizing(r, product.input(1));
  if (!a || !b) return kNoMatch;
  const ops::QuantizedMul op{a->zero_point, b->zero_point, a->scale / params->scale * b->scale,
                             params->rounding(product->clamp)};
  const Result<TensorType> result = op.infer({r.type(a->operand), r.type(b->operand)});
  return result.ok() && std::isfinite(op.scale) ? r.add(op, {a->operand, b->operand}, product.node)
                                                : kNoMatch;
}

// A quantized tensor times a much smaller float one: a squeeze-and-excite gate, or a scale for each channel.
Rewrite integer_gate(Rewriter& r, const Node& node) {
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, &node, ops::Quantize::kName);
  const auto product = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!params || !product || product->kind != ops::BinaryKind::kMul) return kNoMatch;
  for (const size_t side : {0, 1}) {
    const std::optional<PerTensorParams> a = PerTensorParams::dequantizing(r, product.input(side));
    const ValueId gate = product.input(1 - side);
    if (!a || r.type(a->operand).shape != r.result().shape ||
        r.type(gate).elements() == r.result().elements())
      continue;
    const ops::QuantizedMul op{a->zero_point, 0, a->scale / params->scale, params->rounding(product->clamp)};
    if (op.rounding.check().ok() && std::isfinite(op.scale))
      return r.add(op, {a->operand, gate}, product.node);
  }
  return kNoMatch;
}

// An average that stays in float needs no float copy of its input either.
Rewrite average_of_integers(Rewriter& r, const Node& node) {
  const auto* pool = node.op.as<ops::Pool>();
  const std::optional<PerTensorParams> input = PerTensorParams::dequantizing(r, node.inputs[0]);
  if (!pool || pool->kind != ops::PoolKind::kAverage || !input ||
      pool->geometry.window.area() > ops::QuantizedAveragePool::kMaxArea)
    return kNoMatch;
  return r.add(
      ops::QuantizedAveragePool{pool->geometry, input->zero_point, input->scale, {}, DType::kFloat32},
      {input->operand});
}

Rewrite integer_average(Rewriter& r, const Node& node) {
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, &node, ops::Quantize::kName);
  const auto pool = r.private_producer<ops::Pool>(node.inputs[0]);
  if (!params || !pool || pool->kind != ops::PoolKind::kAverage) return kNoMatch;
  const std::optional<PerTensorParams> input = PerTensorParams::dequantizing(r, pool.input());
  if (!input || pool->geometry.window.area() > ops::QuantizedAveragePool::kMaxArea) return kNoMatch;
  return r.add(ops::QuantizedAveragePool{pool->geometry, input->zero_point, input->scale / params->scale,
                                         params->rounding()},
               {input->operand}, pool.node);
}

// Both requantizations are kept, so the result is bit-identical.
Rewrite fuse_integer_residual(Rewriter& r, const Node& node) {
  const auto* add = node.op.as<ops::QuantizedAdd>();
  if (!add) return kNoMatch;
  for (const size_t side : {0, 1}) {
    const auto conv = r.private_producer<ops::QuantizedConv>(node.inputs[side]);
    if (!conv || conv.node->inputs.size() > ops::QuantizedConv::kResidual || !conv->epilogue.empty())
      continue;
    ops::QuantizedConv fused = *conv.op;
    fused.add = side == 0
                    ? *add
                    : ops::QuantizedAdd{add->b_zero, add->a_zero, add->b_scale, add->a_scale, add->rounding};
    ValueIds inputs = conv.node->inputs;
    inputs.push_back(node.inputs[1 - side]);
    return r.add(fused, inputs, conv.node);
  }
  return kNoMatch;
}

}  // namespace edgewise::rules
