// Finds attention: a product of matrices, any scales and masks, a softmax and another product.
#include "engine/ops/attention.h"

#include <cmath>

#include "compiler/graph/rules/rules.h"
#include "compiler/graph/rules/scalars.h"
#include "engine/ops/matmul.h"
#include "engine/ops/movement.h"
#include "engine/ops/reduce.h"

namespace edgewise::rules {
namespace {

using ops::BinaryKind;

// Without leading axes of size 1, but still a matrix.
Shape as_matrices(Shape shape) {
  shape.insert(shape.begin(), 2, 1);
  while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
  return shape;
}

// A node on the way from the first product to the softmax, and which of its inputs holds the scores.
struct ScoreStage {
  const Node* node;
  size_t side;
};

bool passes_scores(const Rewriter& r, const Node& node, size_t side) {
  // Adding a mask value below this to a score equals replacing the score.
  constexpr double kAbsorbing = -1e18;
  const Shape& shape = r.type(node.outputs[0]).shape;
  const auto spans_keys = [&](ValueId mask) {
    return as_matrices(r.type(mask).shape).back() == shape.back();
  };
  if (as_matrices(r.type(node.inputs[side]).shape) != as_matrices(shape)) return false;
  if (node.op.is<ops::Select>()) {
    return side > 0 && scalar_of(r, node.inputs[3 - side]).value_or(0) <= kAbsorbing &&
           spans_keys(node.inputs[0]);
  }
  if (as_binary(r, &node, BinaryKind::kAdd)) return spans_keys(node.inputs[1 - side]);
  const std::optional<ScalarMap> map = ScalarMap::of(r, &node);
  return node.op.is<ops::Reshape>() || (map && map->only_scales() && map->scale > 0);
}

// The stages from the first MatMul to `scores`. Empty if the pattern does not match.
std::vector<ScoreStage> trace_scores(const Rewriter& r, ValueId scores, int stages_left = 8) {
  const Node* node = r.private_producer(scores);
  if (!node || stages_left == 0 || node->inputs.size() > 3) return {};
  if (node->op.is<ops::MatMul>()) return {{node, 0}};
  for (size_t side = 0; side < node->inputs.size(); ++side) {
    if (!passes_scores(r, *node, side)) continue;
    std::vector<ScoreStage> stages = trace_scores(r, node->inputs[side], stages_left - 1);
    if (stages.empty()) continue;
    stages.push_back({node, side});
    return stages;
  }
  return {};
}

// Gathers the factors into one scale and the masks into one sum.
class AttentionBuilder {
 public:
  explicit AttentionBuilder(Rewriter& r) : r_(r) {}

  Rewrite build(const std::vector<ScoreStage>& stages, ValueId values, const Node* origin) {
    const ValueId queries = EW_TRY(unscaled(stages[0].node->inputs[0]));
    const ValueId transposed_keys = EW_TRY(unscaled(stages[0].node->inputs[1]));
    Axes swap = ops::identity_order(r_.type(transposed_keys).rank());
    std::swap(swap.back(), swap[swap.size() - 2]);
    ValueIds inputs = {queries, EW_TRY(r_.add(ops::Transpose{swap}, {transposed_keys})), values};
    for (const ScoreStage& stage : std::span(stages).subspan(1)) EW_TRY(absorb(*stage.node, stage.side));
    if (mask_ != kNoValue) inputs.push_back(EW_TRY(reshaped(mask_, as_matrices(r_.type(mask_).shape))));
    return reshaped(EW_TRY(r_.add(ops::Attention{static_cast<float>(scale_)}, inputs, origin)),
                    r_.result().shape);
  }

 private:
  Rewrite reshaped(ValueId value, const Shape& shape) {
    return r_.type(value).shape == shape ? value : r_.add(ops::Reshape{shape}, {value});
  }

  // The factor may stand on either side of a transposition.
  Rewrite unscaled(ValueId value) {
    const ScalarMap outer = as_multiple(r_, value);
    scale_ *= outer.scale;
    const auto transpose = r_.private_producer<ops::Transpose>(outer.x);
    if (!transpose) return outer.x;
    const ScalarMap inner = as_multiple(r_, transpose.input());
    scale_ *= inner.scale;
    return r_.add(*transpose.op, {inner.x}, transpose.node);
  }

  Result<void> absorb(const Node& node, size_t side) {
    if (node.op.is<ops::Reshape>()) return {};
    if (const std::optional<ScalarMap> map = ScalarMap::of(r_, &node); map && map->only_scales()) {
      scale_ *= map->scale;
      if (mask_ != kNoValue) mask_ = EW_TRY(add_scaled(r_, mask_, map->scale));
      return {};
    }
    ValueIds inputs = node.inputs;
    if (mask_ == kNoValue && !node.op.is<ops::Select>()) {
      mask_ = inputs[1 - side];
    } else {
      inputs[side] = mask_ == kNoValue ? r_.add_constant(Tensor::scalar(0.0f)) : mask_;
      mask_ = EW_TRY(r_.add(node.op, inputs, &node));
    }
    return {};
  }

  Rewriter& r_;
  double scale_ = 1;
  ValueId mask_ = kNoValue;
};

}  // namespace

Rewrite find_attention(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::MatMul>() || r.result().dtype != DType::kFloat32 || r.result().elements() == 0)
    return kNoMatch;
  const auto softmax = r.private_producer<ops::Softmax>(node.inputs[0]);
  if (!softmax || softmax->logarithm || r.type(softmax.input()).elements() == 0) return kNoMatch;
  const std::vector<ScoreStage> stages = trace_scores(r, softmax.input());
  if (stages.empty() || r.type(stages[0].node->inputs[0]).elements() == 0) return kNoMatch;
  return AttentionBuilder(r).build(stages, node.inputs[1], softmax.node);
}

}  // namespace edgewise::rules
