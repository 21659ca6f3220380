#include "compiler/graph/block_weights.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/ops/all.h"

namespace edgewise {
namespace {

// With shorter blocks, scales and zero points would take much of the space that quantization saves.
constexpr int64_t kShortestBlock = 16;

// A quantized value, a scale and a zero point for every weight, in the weights' own order.
using WeightParts = std::array<Tensor, 3>;

std::optional<WeightParts> parts_of(const Graph& graph, ValueId weights) {
  std::vector<Op> moves;  // the last first
  const Node* node = graph.producer(weights);
  for (; node && moves.size() < 4 &&
         (node->op.is<ops::Reshape>() || node->op.is<ops::Transpose>() || node->op.is<ops::Slice>());
       node = graph.producer(node->inputs[0]))
    moves.push_back(node->op);
  const auto is_constant = [&](ValueId input) { return graph.constant(input) != nullptr; };
  if (!node || !node->op.is<ops::Dequantize>() || !std::ranges::all_of(node->inputs, is_constant) ||
      size_of(graph.type(node->inputs[0]).dtype) != 1)
    return std::nullopt;
  moves.emplace_back(ops::Expand{graph.type(node->inputs[0]).shape});
  WeightParts parts;
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = *graph.constant(node->inputs[i]);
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

std::optional<BlockWeights> BlockWeights::of(const Graph& graph, ValueId weights) {
  const TensorType& type = graph.type(weights);
  if (type.dtype != DType::kFloat32 || type.rank() < 2 || type.elements() == 0) return std::nullopt;
  const std::optional<WeightParts> parts = parts_of(graph, weights);
  if (!parts) return std::nullopt;
  const auto& [quantized, scales, zeros] = *parts;
  const int64_t outputs = type.shape[0], inputs = type.elements() / outputs;
  const int64_t block = longest_block(scales.values<float>(), zeros.values<uint8_t>(), inputs);
  if (block < kShortestBlock) return std::nullopt;

  // Unsigned values are shifted to signed ones of the same width.
  const auto bytes = quantized.values<uint8_t>();
  const bool is_signed = quantized.dtype() == DType::kInt8;
  const int shift = is_signed                                                                           ? 0
                    : std::max(std::ranges::max(bytes), std::ranges::max(zeros.values<uint8_t>())) < 16 ? 8
                                                                                                        : 128;
  Tensor centred({DType::kInt8, type.shape});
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
  return BlockWeights{centred, Tensor::of(per_block, block_scales), Tensor::of(per_block, block_zeros),
                      block};
}

}  // namespace edgewise
