#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

std::optional<Grid> dequantized(const Rewriter& r, ValueId value) {
  return Grid::of(r, r.graph().producer(value), ops::Dequantize::kName);
}

ops::Rounding rounding_to(const Grid& grid, const ops::Clamp& bounds = {}) {
  return ops::Rounding::to_uint8(grid.zero_point, {bounds.low / grid.scale, bounds.high / grid.scale});
}

// The weights less their zero points, in 8 bits where they fit. Empty where a sum could overflow.
std::optional<Tensor> centred_weights(const Tensor& levels, const std::vector<float>& zero_points) {
  Tensor centred = levels.converted(DType::kInt16);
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

}  // namespace

// A convolution of two dequantized tensors sums their levels, and scales afterwards.
Rewrite integer_conv(Rewriter& r, const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || node.inputs.size() > ops::Conv::kResidual) return kNoMatch;
  const std::optional<Grid> input = dequantized(r, node.inputs[ops::Conv::kInput]);
  const auto weights = r.producer<ops::Dequantize>(node.inputs[ops::Conv::kWeights]);
  const Tensor* levels = weights ? r.constant(weights.input()) : nullptr;
  if (!input || !levels || size_of(levels->dtype()) != 1) return kNoMatch;

  auto scales = per_channel(r.constant(weights.input(1)), levels->shape(), 0);
  const auto zero_points = per_channel(r.constant(weights.input(2)), levels->shape(), 0);
  const std::optional<Tensor> centred =
      scales && zero_points ? centred_weights(*levels, *zero_points) : std::nullopt;
  if (!centred) return kNoMatch;
  for (float& scale : *scales) scale *= input->scale;
  return r.add(ops::QuantizedConv{conv->geometry, input->zero_point, DType::kFloat32, {conv->clamp}},
               {input->operand, r.add_constant(*centred), r.add_constant(Tensor::list(*scales)),
                node.inputs[ops::Conv::kBias]});
}

// Quantize, after an integer convolution, becomes its rounding.
Rewrite round_in_conv(Rewriter& r, const Node& node) {
  const std::optional<Grid> grid = Grid::of(r, &node, ops::Quantize::kName);
  const auto conv = r.private_producer<ops::QuantizedConv>(node.inputs[0]);
  if (!grid || !conv) return kNoMatch;
  ops::QuantizedConv rounded = *conv.op;
  rounded.output = DType::kUint8;
  rounded.rounding = rounding_to(*grid, conv->rounding.clamp);
  if (!rounded.rounding.check().ok()) return kNoMatch;
  ValueIds inputs = conv.node->inputs;
  const ValueId scale = r.add_constant(Tensor::scalar(grid->scale));
  for (const size_t index : {ops::QuantizedConv::kScales, ops::QuantizedConv::kOffsets}) {
    inputs[index] = EW_TRY(r.add(ops::Binary{ops::BinaryKind::kDiv}, {inputs[index], scale}));
  }
  return r.add(rounded, inputs, conv.node);
}

Rewrite integer_add(Rewriter& r, const Node& node) {
  const std::optional<Grid> grid = Grid::of(r, &node, ops::Quantize::kName);
  const auto add = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!grid || !add || (add->kind != ops::BinaryKind::kAdd && add->kind != ops::BinaryKind::kSub))
    return kNoMatch;
  const std::optional<Grid> a = dequantized(r, add.input(0)), b = dequantized(r, add.input(1));
  const ops::Rounding rounding = rounding_to(*grid, add->clamp);
  if (!a || !b || r.type(a->operand) != r.type(b->operand) || !rounding.check().ok()) return kNoMatch;
  const float sign = add->kind == ops::BinaryKind::kSub ? -1 : 1;
  return r.add(ops::QuantizedAdd{a->zero_point, b->zero_point, a->scale / grid->scale,
                                 sign * b->scale / grid->scale, rounding},
               {a->operand, b->operand}, add.node);
}

Rewrite integer_multiply(Rewriter& r, const Node& node) {
  const std::optional<Grid> grid = Grid::of(r, &node, ops::Quantize::kName);
  const auto product = r.private_producer<ops::Binary>(node.inputs[0]);
  if (!grid || !product || product->kind != ops::BinaryKind::kMul) return kNoMatch;
  const std::optional<Grid> a = dequantized(r, product.input(0)), b = dequantized(r, product.input(1));
  if (!a || !b) return kNoMatch;
  const ops::QuantizedMul op{a->zero_point, b->zero_point, a->scale / grid->scale * b->scale,
                             rounding_to(*grid, product->clamp)};
  const Result<TensorType> result = op.infer({r.type(a->operand), r.type(b->operand)});
  return result.ok() && std::isfinite(op.scale) ? r.add(op, {a->operand, b->operand}, product.node)
                                                : kNoMatch;
}

Rewrite integer_average(Rewriter& r, const Node& node) {
  const std::optional<Grid> grid = Grid::of(r, &node, ops::Quantize::kName);
  const auto pool = r.private_producer<ops::Pool>(node.inputs[0]);
  if (!grid || !pool || pool->kind != ops::PoolKind::kAverage) return kNoMatch;
  const std::optional<Grid> input = dequantized(r, pool.input());
  if (!input || pool->geometry.window.area() > ops::QuantizedAveragePool::kLargestArea) return kNoMatch;
  return r.add(ops::QuantizedAveragePool{pool->geometry, input->zero_point, input->scale / grid->scale,
                                         rounding_to(*grid)},
               {input->operand}, pool.node);
}

// Both roundings stay, so the result is the same to the bit.
Rewrite fuse_integer_residual(Rewriter& r, const Node& node) {
  const auto* add = node.op.as<ops::QuantizedAdd>();
  if (!add) return kNoMatch;
  for (const size_t side : {0, 1}) {
    const auto conv = r.private_producer<ops::QuantizedConv>(node.inputs[side]);
    if (!conv || conv.node->inputs.size() > ops::QuantizedConv::kResidual) continue;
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
