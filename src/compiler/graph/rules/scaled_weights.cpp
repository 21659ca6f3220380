// Weight-only quantization: the arithmetic is float, but the weights stay quantized in memory.
#include <algorithm>
#include <numeric>

#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

// Smaller weights are dequantized at compile time.
constexpr int64_t kWeightsWorthKeeping = 32 << 10;
// With shorter blocks, scales and zero points would take much of the space that quantization saves.
constexpr int64_t kShortestBlock = 16;

// A quantized value, a scale and a zero point for every weight, in the weights' own order.
using WeightParts = std::array<Tensor, 3>;

std::optional<WeightParts> parts_of(const Rewriter& r, ValueId weights) {
  std::vector<Op> moves;  // the last first
  const Node* node = r.graph().producer(weights);
  for (; node && moves.size() < 4 &&
         (node->op.is<ops::Reshape>() || node->op.is<ops::Transpose>() || node->op.is<ops::Slice>());
       node = r.graph().producer(node->inputs[0]))
    moves.push_back(node->op);
  const auto is_constant = [&](ValueId input) { return r.constant(input) != nullptr; };
  if (!node || !node->op.is<ops::Dequantize>() || !std::ranges::all_of(node->inputs, is_constant) ||
      size_of(r.type(node->inputs[0]).dtype) != 1)
    return std::nullopt;
  moves.emplace_back(ops::Expand{r.type(node->inputs[0]).shape});
  WeightParts parts;
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = *r.constant(node->inputs[i]);
    for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
      const Result<Tensor> moved = apply_op(*move, {parts[i]});
      if (!moved.ok()) return std::nullopt;
      parts[i] = *moved;
    }
  }
  return parts;
}

// The longest block within which no output's scale or zero point changes.
int64_t longest_block(std::span<const float> scales, std::span<const uint8_t> zeros, int64_t inputs) {
  int64_t block = 0;
  for (size_t row = 0; row < scales.size(); row += inputs) {
    for (size_t i = row + 1; i < row + inputs; ++i) {
      if (scales[i] != scales[i - 1] || zeros[i] != zeros[i - 1])
        block = std::gcd<int64_t, int64_t>(block, i - row);
    }
  }
  return block == 0 ? inputs : block;
}

}  // namespace

Rewrite keep_weights_quantized(Rewriter& r, const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || conv->geometry.window != ops::Window{} || conv->geometry.groups != 1 ||
      !r.constant(node.inputs[ops::Conv::kBias]))
    return kNoMatch;
  const TensorType& type = r.type(node.inputs[ops::Conv::kWeights]);
  if (type.dtype != DType::kFloat32 || type.elements() < kWeightsWorthKeeping) return kNoMatch;
  const std::optional<WeightParts> parts = parts_of(r, node.inputs[ops::Conv::kWeights]);
  if (!parts) return kNoMatch;
  const auto& [quantized, scales, zeros] = *parts;
  const int64_t outputs = type.shape[0], inputs = type.shape[1];
  const int64_t block = longest_block(scales.values<float>(), zeros.values<uint8_t>(), inputs);
  if (block < kShortestBlock) return kNoMatch;

  // Unsigned values are shifted to signed ones of the same width.
  const auto bytes = quantized.values<uint8_t>();
  const bool is_signed = quantized.dtype() == DType::kInt8;
  const int shift = is_signed ? 0 : std::ranges::max(bytes) < 16 ? 8 : 128;
  Tensor centred({DType::kInt8, {outputs, inputs}});
  std::transform(bytes.begin(), bytes.end(), centred.values<uint8_t>().begin(),
                 [=](uint8_t q) { return q - shift; });
  std::vector<float> block_zeros, block_scales;
  for (int64_t row = 0; row < type.elements(); row += inputs) {
    for (int64_t i = row; i < row + inputs; i += block) {
      block_zeros.push_back(is_signed ? zeros.values<int8_t>()[i] : zeros.values<uint8_t>()[i] - shift);
      block_scales.push_back(scales.values<float>()[i]);
    }
  }
  const Shape per_block{outputs, divide_up(inputs, block)};
  ValueIds operands = node.inputs;
  operands[ops::ScaledDense::kWeights] = r.add_constant(centred);
  operands.insert(operands.begin() + ops::ScaledDense::kZeros,
                  {r.add_constant(Tensor::of(per_block, block_zeros)),
                   r.add_constant(Tensor::of(per_block, block_scales))});
  return r.add(ops::ScaledDense{block, conv->clamp}, operands);
}

}  // namespace edgewise::rules
