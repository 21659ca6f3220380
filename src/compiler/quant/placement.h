#pragma once

#include <functional>

#include "compiler/quant/exemptions.h"
#include "compiler/quant/layers.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// Which values of a float graph are rounded. Between layers, the inputs of layers with weights do, and so
// does whatever feeds them through operators that have integer steps. Nothing else does, so final logits come
// straight from their sums and do not tie. What leads to a normalisation stays in float, and so does its
// residual stream.
struct Placement {
  // For each value, the first with which it shares a grid, or nothing for one that stays in float. Values
  // that are only moved or joined share a grid, so that doing so is a plain copy.
  std::vector<std::optional<ValueId>> leaders;
  // Those whose ranges their grids must cover. What is only moved or pooled may saturate on the way, as a
  // padding of minus infinity does, since whatever of it survives is measured further on.
  ValueIds measured;
  // For each node's first output, whether the node reads its inputs as they were before any rounding.
  std::vector<bool> reads_exactly;
  // The inputs of a Concat that are computed with elsewhere, each with the Concat's output. They have their
  // own grids until join_close_grids().
  std::vector<std::pair<ValueId, ValueId>> optional_joins;
  // The results of the last layers, where even those are rounded.
  ValueIds ends;
  // The constants of its arithmetic are rounded too.
  bool rounds_all = false;
};

// `is_finite` is false for a value that holds minus infinity or a stand-in for it, as a masked one does.
Placement place_quantizers(const Graph& graph, const Exemptions& exempt, Boundaries boundaries,
                           const std::function<bool(ValueId)>& is_finite);

// Makes the optional joins that leave no grid much coarser than it was. The others cost a table, and save a
// whole stage of a network from the range of one large tensor. `steps` has the scale of each value's grid.
void join_close_grids(Placement& placement, const std::vector<float>& steps);

}  // namespace edgewise
