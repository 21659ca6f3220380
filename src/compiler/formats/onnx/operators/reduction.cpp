#include <algorithm>
#include <cmath>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::ReduceKind;
using ops::UnaryKind;

// The axes that a Reduce operator names, and the shape that it leaves.
struct Reduction {
  Axes axes;
  Shape shape;

  static Result<Reduction> of(OnnxNode& n) {
    Reduction reduction;
    reduction.axes = EW_TRY(resolve_axis_set(EW_TRY(n.integers_from("axes", 1)), n.rank()));
    if (!n.flag("noop_with_empty_axes") && reduction.axes.empty())
      reduction.axes = ops::identity_order(n.rank());
    const bool keeps_axes = n.flag("keepdims", true);
    for (int64_t axis = 0; axis < n.rank(); ++axis) {
      const bool is_reduced = std::ranges::binary_search(reduction.axes, axis);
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

// A reduction that is a sum with some arithmetic around it.
using SumFormula = Operand(OnnxNode& n, const Axes& axes);

Operand sum_over(OnnxNode& n, const Operand& x, const Axes& axes) {
  return n.add(ops::Reduce{ReduceKind::kSum, axes}, {x});
}

Operand l1_norm(OnnxNode& n, const Axes& axes) {
  return sum_over(n, n.unary(UnaryKind::kAbs, n.input()), axes);
}

Operand sum_of_squares(OnnxNode& n, const Axes& axes) {
  return sum_over(n, n.multiply(n.input(), n.input()), axes);
}

Operand l2_norm(OnnxNode& n, const Axes& axes) {
  const Operand x = as_real(n, n.input());
  return n.unary(UnaryKind::kSqrt, sum_over(n, n.multiply(x, x), axes));
}

Operand log_of_sum(OnnxNode& n, const Axes& axes) {
  return n.unary(UnaryKind::kLog, sum_over(n, as_real(n, n.input()), axes));
}

// Subtracts the maximum, if it is finite, so that no exponential overflows.
Operand log_of_sum_of_exponentials(OnnxNode& n, const Axes& axes) {
  const Operand x = as_real(n, n.input());
  const Operand largest = n.add(ops::Reduce{ReduceKind::kMax, axes}, {x});
  const Operand magnitude = n.unary(UnaryKind::kAbs, largest);
  const Operand is_finite = n.binary(ops::BinaryKind::kLess, magnitude, n.number(HUGE_VAL, x));
  const Operand shift = choose(n, is_finite, largest, n.number(0, x));
  const Operand total = sum_over(n, n.unary(UnaryKind::kExp, n.subtract(x, shift)), axes);
  return n.sum(n.unary(UnaryKind::kLog, total), shift);
}

template <SumFormula kFormula>
Operand lower_formula(OnnxNode& n) {
  const Reduction reduction = EW_TRY(Reduction::of(n));
  return n.reshape(n.cast(kFormula(n, reduction.axes), n.type().dtype), reduction.shape);
}

template <bool kLogarithm>
Operand lower_softmax(OnnxNode& n) {
  return softmax_of(n, n.input(), n.opset(), kLogarithm);
}

constexpr OnnxOperator kReductions[] = {
    {"LogSoftmax", {1, 1}, lower_softmax<true>},
    {"ReduceL1", {1, 2}, lower_formula<l1_norm>},
    {"ReduceL2", {1, 2}, lower_formula<l2_norm>},
    {"ReduceLogSum", {1, 2}, lower_formula<log_of_sum>},
    {"ReduceLogSumExp", {1, 2}, lower_formula<log_of_sum_of_exponentials>},
    {"ReduceMax", {1, 2}, lower_reduce<ReduceKind::kMax>},
    {"ReduceMean", {1, 2}, lower_reduce<ReduceKind::kMean>},
    {"ReduceMin", {1, 2}, lower_reduce<ReduceKind::kMin>},
    {"ReduceProd", {1, 2}, lower_reduce<ReduceKind::kProd>},
    {"ReduceSum", {1, 2}, lower_reduce<ReduceKind::kSum>},
    {"ReduceSumSquare", {1, 2}, lower_formula<sum_of_squares>},
    {"Softmax", {1, 1}, lower_softmax<false>},
};

}  // namespace

Operand softmax_of(OnnxNode& n, const Operand& x, int64_t opset, bool logarithm) {
  const TensorType& type = n.graph().type(EW_TRY(x));
  const int64_t rank = type.rank(), axis = EW_TRY(resolve_axis(n.integer("axis", opset < 13 ? 1 : -1), rank));
  const ops::Softmax op{logarithm};
  if (opset < 13 && axis != rank - 1) {
    return n.reshape(n.add(op, {n.reshape(x, {type.extent(0, axis), type.extent(axis, rank)})}), type.shape);
  }
  const Axes order = order_with_last(axis, rank);
  return n.transpose(n.add(op, {n.transpose(x, order)}), ops::inverse_order(order));
}

OnnxOperators reduction_operators() { return kReductions; }

}  // namespace edgewise::formats
