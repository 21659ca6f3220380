// Weights that stay narrow in a plan, although the arithmetic is float.
#include <algorithm>

#include "compiler/graph/block_weights.h"
#include "compiler/graph/passes.h"
#include "compiler/graph/rules/rules.h"
#include "compiler/graph/stored_weights.h"
#include "engine/ops/all.h"

namespace edgewise::rules {

// Makes of a recipe's weights what the importer would make of them in a file.
Rewrite lower_stored_weights(Rewriter& r, const Node& node) {
  const auto* stored = node.op.as<StoredWeights>();
  if (!stored) return kNoMatch;
  if (node.inputs.size() == 1) return r.add(ops::Cast{DType::kFloat32}, node.inputs);
  if (stored->block > 0 || stored->packing == Packing::kFloat8)
    return unsupported("these weights must pass through an ONNX file");
  Shape by_row = r.type(node.inputs[1]).shape;
  by_row.resize(r.result().rank(), 1);
  const ValueId scales = EW_TRY(r.add(ops::Reshape{by_row}, {node.inputs[1]})),
                zero_points = EW_TRY(r.add(ops::Reshape{by_row}, {node.inputs[2]}));
  return r.add(ops::Dequantize{}, {node.inputs[0], scales, zero_points});
}

// A large dense layer's weights stay quantized in memory too.
Rewrite keep_weights_quantized(Rewriter& r, const Node& node) {
  constexpr int64_t kWeightsWorthKeeping = 32 << 10;
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || conv->geometry.window != ops::Window{} || conv->geometry.groups != 1 ||
      !r.constant(node.inputs[ops::Conv::kBias]))
    return kNoMatch;
  const TensorType type = r.type(node.inputs[ops::Conv::kWeights]);
  const std::optional<BlockWeights> weights =
      type.elements() < kWeightsWorthKeeping ? std::nullopt
                                             : BlockWeights::of(r.graph(), node.inputs[ops::Conv::kWeights]);
  if (!weights) return kNoMatch;
  ValueIds operands = node.inputs;
  operands[ops::ScaledDense::kWeights] =
      r.add_constant(weights->values.reshaped({type.shape[0], type.shape[1]}));
  operands.insert(operands.begin() + ops::ScaledDense::kZeros,
                  {r.add_constant(weights->zero_points), r.add_constant(weights->scales)});
  return r.add(ops::ScaledDense{weights->block, conv->clamp}, operands);
}

// An embedding table that float16 holds exactly is widened only after the lookup.
Rewrite gather_fp16_table(Rewriter& r, const Node& node) {
  const Tensor* table = node.op.is<ops::Gather>() ? r.constant(node.inputs[0]) : nullptr;
  if (!table || table->elements() < 4 * r.result().elements() || !fits_fp16(*table)) return kNoMatch;
  const ValueId rows =
      EW_TRY(r.add(node.op, {r.add_constant(table->converted(DType::kFloat16)), node.inputs[1]}));
  return r.add(ops::Cast{DType::kFloat32}, {rows});
}

}  // namespace edgewise::rules
