#pragma once

#include <functional>

#include "compiler/quant/epilogues.h"
#include "compiler/quant/excluded_nodes.h"
#include "compiler/quant/layers.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// Where Q/DQ nodes go. By default: on the inputs of layers with weights, and on whatever feeds those through
// operators that have integer kernels. Final logits therefore come straight from the accumulators and do not
// tie. The inputs of normalizations, and their residual stream, stay in float.
struct Placement {
  // For each value, the first value with which it shares a scale and zero point, or nothing if it stays in
  // float. Values that are only moved or concatenated share them, so that those operators are plain copies.
  std::vector<std::optional<ValueId>> roots;
  // The values whose calibrated ranges decide the scales. A value that is only moved or pooled may saturate,
  // as -inf padding does, since whatever survives of it is calibrated further on.
  ValueIds calibrated;
  // By a node's first output: whether the node reads its inputs from before their Q/DQ pairs.
  std::vector<bool> reads_float;
  // Under kAfterEpilogues: the epilogues, and the values that stay inside one which ends in a Q/DQ pair.
  Epilogues epilogues;
  std::vector<bool> is_fused;
  // Concat inputs that arithmetic also reads, each with the Concat's output. See merge_close_params().
  std::vector<std::pair<ValueId, ValueId>> optional_merges;
  // The outputs of the last layers, if the target needs even those quantized.
  ValueIds quantized_outputs;
  // Whether the constant operands of element-wise arithmetic are quantized too.
  bool quantizes_constants = false;
};

// `is_finite` is false for a masked value, which holds -inf or a large negative substitute. `is_dynamic`
// marks, by their outputs, the layers that quantize their own input in each run.
Placement place_qdq(const Graph& graph, const ExcludedNodes& excluded, QdqPolicy qdq_policy,
                    const std::function<bool(ValueId)>& is_finite, const std::vector<bool>& is_dynamic = {});

// Makes the optional merges that leave no scale much larger than it was. An unmerged input costs a
// requantization, but is spared the range of one wide tensor. `scales` is indexed by value.
void merge_close_params(Placement& placement, const std::vector<float>& scales);

}  // namespace edgewise
