#include <algorithm>

#include "formats/onnx/operators.h"

namespace edgewise::formats {
namespace {

using ops::ReduceKind;

// The axes that a Reduce operator names, and the shape that it leaves.
struct Reduction {
  Axes axes;
  Shape shape;

  static Result<Reduction> of(OnnxNode& n) {
    Reduction reduction;
    reduction.axes = EW_TRY(resolve_axes(EW_TRY(n.integers_from("axes", 1)), n.rank()));
    if (!n.flag("noop_with_empty_axes") && reduction.axes.empty())
      reduction.axes = ops::identity_order(n.rank());
    std::sort(reduction.axes.begin(), reduction.axes.end());
    const bool keeps_axes = n.flag("keepdims", true);
    for (int64_t axis = 0; axis < n.rank(); ++axis) {
      const bool is_reduced = std::binary_search(reduction.axes.begin(), reduction.axes.end(), axis);
      if (!is_reduced || keeps_axes) reduction.shape.push_back(is_reduced ? 1 : n.shape()[axis]);
    }
    return reduction;
  }
};

template <ReduceKind kKind>
Operand lower_reduce(OnnxNode& n) {
  const Reduction reduction = EW_TRY(Reduction::of(n));
  return n.reshape(n.add(ops::Reduce{kKind, reduction.axes}, {n.input()}), reduction.shape);
}

// Applies `op`, which works along the last axis, along the node's. Before opset 13 that axis and all later
// ones count as one.
Operand along_softmax_axis(OnnxNode& n, const Op& op) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", n.opset() < 13 ? 1 : -1), n.rank()));
  if (n.opset() < 13 && axis != n.rank() - 1) {
    const Shape rows = {n.type().extent(0, axis), n.type().extent(axis, n.rank())};
    return n.reshape(n.add(op, {n.reshape(n.input(), rows)}), n.shape());
  }
  const Axes order = order_with_last(axis, n.rank());
  return n.transpose(n.add(op, {n.transpose(n.input(), order)}), ops::inverse_order(order));
}

template <bool kLogarithm>
Operand lower_softmax(OnnxNode& n) {
  return along_softmax_axis(n, ops::Softmax{kLogarithm});
}

constexpr OnnxOperator kReductions[] = {
    {"LogSoftmax", {1, 1}, lower_softmax<true>},
    {"ReduceMax", {1, 2}, lower_reduce<ReduceKind::kMax>},
    {"ReduceMean", {1, 2}, lower_reduce<ReduceKind::kMean>},
    {"ReduceMin", {1, 2}, lower_reduce<ReduceKind::kMin>},
    {"ReduceProd", {1, 2}, lower_reduce<ReduceKind::kProd>},
    {"ReduceSum", {1, 2}, lower_reduce<ReduceKind::kSum>},
    {"Softmax", {1, 1}, lower_softmax<false>},
};

}  // namespace

OnnxOperators reduction_operators() { return kReductions; }

}  // namespace edgewise::formats
