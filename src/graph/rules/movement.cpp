#include "ops/movement.h"

#include <algorithm>

#include "graph/rules/rules.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace edgewise::rules {
namespace {

bool keeps_element_order(const ops::Transpose& transpose, const Shape& input) {
  Axes moved = transpose.order;
  std::erase_if(moved, [&](int64_t axis) { return input[axis] == 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

// Given that the output has the input's type.
bool does_nothing(const Op& op) {
  if (const auto* slice = op.as<ops::Slice>()) {
    return std::all_of(slice->steps.begin(), slice->steps.end(), [](int64_t step) { return step > 0; });
  }
  if (const auto* unary = op.as<ops::Unary>()) {
    return unary->kind == ops::UnaryKind::kClamp && ops::Clamp{unary->alpha, unary->beta}.is_open();
  }
  return op.is<ops::Reshape>() || op.is<ops::Expand>() || op.is<ops::Cast>() || op.is<ops::Pad>() ||
         op.is<ops::Concat>() || op.is<ops::Reduce>();
}

}  // namespace

Rewrite drop_identity(Rewriter& r, const Node& node) {
  const ValueId input = node.inputs[0];
  if (r.type(input) == r.result() && does_nothing(node.op)) return input;
  const auto* transpose = node.op.as<ops::Transpose>();
  if (!transpose || !keeps_element_order(*transpose, r.type(input).shape)) return kNoMatch;
  return r.add(ops::Reshape{r.result().shape}, {input});
}

// Two reshapes, transposes or slices in a row are one.
Rewrite merge_movements(Rewriter& r, const Node& node) {
  const ValueId input = node.inputs[0];
  if (const auto first = r.producer<ops::Reshape>(input); first && node.op.is<ops::Reshape>()) {
    return r.add(node.op, {first.input()});
  }
  if (const auto first = r.producer<ops::Transpose>(input); first && node.op.is<ops::Transpose>()) {
    return r.add(ops::Transpose{ops::permuted(first->order, node.op.as<ops::Transpose>()->order)},
                 {first.input()});
  }
  const auto first = r.producer<ops::Slice>(input);
  if (!first || !node.op.is<ops::Slice>() || r.result().elements() == 0) return kNoMatch;
  ops::Slice both = *node.op.as<ops::Slice>();
  for (size_t axis = 0; axis < both.shape.size(); ++axis) {
    both.starts[axis] = first->starts[axis] + both.starts[axis] * first->steps[axis];
    both.steps[axis] = both.shape[axis] > 1 ? both.steps[axis] * first->steps[axis] : 1;
  }
  return r.add(both, {first.input()});
}

}  // namespace edgewise::rules
