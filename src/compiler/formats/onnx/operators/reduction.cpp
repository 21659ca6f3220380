// Operators that combine the elements along an axis: reductions, softmax, ranking and losses.
#include <algorithm>
#include <cmath>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::ReduceKind;
using ops::UnaryKind;

// What a Reduce operator computes. The result keeps the reduced axes, with a size of 1.
using Formula = Operand(OnnxNode& n, const Axes& axes);

template <Formula kFormula>
Operand lower_reduce(OnnxNode& n) {
  Axes axes = EW_TRY(resolve_axis_set(EW_TRY(n.integers_from("axes", 1)), n.rank()));
  if (!n.flag("noop_with_empty_axes") && axes.empty()) axes = ops::identity_order(n.rank());
  const bool keeps_axes = n.flag("keepdims", true);
  Shape shape;
  for (int64_t axis = 0; axis < n.rank(); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (!is_reduced || keeps_axes) shape.push_back(is_reduced ? 1 : n.shape()[axis]);
  }
  return n.reshape(n.cast(kFormula(n, axes), n.type().dtype), shape);
}

template <ReduceKind kKind>
Operand plain_reduction(OnnxNode& n, const Axes& axes) {
  return n.add(ops::Reduce{kKind, axes}, {n.input()});
}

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

template <bool kLogarithm>
Operand lower_softmax(OnnxNode& n) {
  return softmax_of(n, n.input(), n.opset(), kLogarithm);
}

// Ranking and running totals along one axis.

Result<ValueIds> lower_top_k(OnnxNode& n) {
  n.ignore({"sorted"});  // an unsorted result may be in any order
  const ops::TopK op{.axis = EW_TRY(resolve_axis(n.integer("axis", -1), n.rank())),
                     .count = EW_TRY(n.opset() < 10 ? n.integer("k") : n.constant_integer(1)),
                     .largest = n.flag("largest", true)};
  return n.add_node(op, {n.input()});
}

template <bool kLargest>
Operand lower_arg_extreme(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", 0), n.rank()));
  const ValueId positions =
      EW_TRY(n.add_node(ops::TopK{axis, 1, kLargest, n.flag("select_last_index")}, {n.input()}))[1];
  Shape shape = n.graph().shape(positions);
  if (!n.flag("keepdims", true)) shape.erase(shape.begin() + axis);
  return n.reshape(positions, shape);
}

// Before opset 13, the axis and all later ones count as one.
Operand lower_hardmax(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", n.opset() < 13 ? 1 : -1), n.rank()));
  if (n.type().elements() == 0) return n.input();
  Shape shape = n.shape();
  if (n.opset() < 13) {
    shape.resize(axis);
    shape.push_back(n.type().extent(axis, n.rank()));
  }
  const ValueId best = EW_TRY(n.add_node(ops::TopK{axis}, {EW_TRY(n.reshape(n.input(), shape))}))[1];

  const Operand positions = n.along_axis(count_up(n, shape[axis]), axis, std::ssize(shape));
  return n.reshape(n.cast(n.binary(ops::BinaryKind::kEqual, best, positions), n.type().dtype), n.shape());
}

template <bool kProduct>
Operand lower_cumulation(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(EW_TRY(n.constant_integer(1)), n.rank()));
  return n.add(ops::Cumulate{axis, kProduct, n.flag("exclusive"), n.flag("reverse")}, {n.input()});
}

// scores[sample, class, position] for each sample and position, where `classes` is [samples, positions].
Operand scores_of_classes(OnnxNode& n, const Operand& scores, const Operand& classes) {
  const int64_t samples = n.shape()[0], count = n.shape()[1], positions = n.type().extent(2, n.rank());
  // Looking a class up in the list of all refuses one that is out of range.
  const Operand checked = n.add(ops::Gather{0}, {count_up(n, count), classes});
  const Operand first_rows =
      n.scale(n.reshape(count_up(n, samples), {samples, 1}), static_cast<double>(count));
  const Operand starts = n.scale(n.sum(checked, first_rows), static_cast<double>(positions));
  return n.add(ops::Gather{0},
               {n.reshape(scores, {n.type().elements()}), n.sum(starts, count_up(n, positions))});
}

Operand likelihood_loss(OnnxNode& n, const Operand& log_probabilities) {
  Shape shape = n.shape();
  if (n.rank() >= 2) shape.erase(shape.begin() + 1);
  if (n.rank() < 2 || n.shape(1) != shape || !is_integer(n.type(1).dtype))
    return invalid("targets {} do not suit scores {}", n.type(1), n.type());
  if (n.has(2) && n.shape(2) != Shape{n.shape()[1]})
    return invalid("weights {} do not suit scores {}", n.type(2), n.type());

  const Operand targets =
      n.reshape(n.cast(n.input(1), DType::kInt64), {shape[0], n.type().extent(2, n.rank())});
  const Operand is_ignored = n.has("ignore_index")
                                 ? n.binary(ops::BinaryKind::kEqual, targets,
                                            n.add_constant(Tensor::scalar(n.integer("ignore_index", 0))))
                                 : filled(n, 0, {DType::kBool, n.graph().shape(EW_TRY(targets))});
  const Operand classes = choose(n, is_ignored, n.number(0, targets), targets);
  const Operand weights = n.has(2) ? n.add(ops::Gather{0}, {n.input(2), classes}) : n.number(1, n.input());
  const Operand terms = n.multiply(scores_of_classes(n, log_probabilities, classes), weights);
  const Operand zero = n.number(0, n.input());
  const Operand losses = choose(n, is_ignored, zero, n.unary(ops::UnaryKind::kNeg, terms));

  const auto total = [&](const Operand& x) {
    return n.reshape(n.add(ops::Reduce{ReduceKind::kSum, {0, 1}}, {x}), {});
  };
  const std::string reduction = n.text("reduction", "mean");
  if (reduction == "none") return n.reshape(losses, shape);
  if (reduction == "sum") return total(losses);
  if (reduction != "mean") return invalid("there is no reduction '{}'", reduction);
  return n.add(ops::Binary{ops::BinaryKind::kDiv},
               {total(losses), total(choose(n, is_ignored, zero, weights))});
}

Operand lower_likelihood_loss(OnnxNode& n) { return likelihood_loss(n, n.input()); }

Result<ValueIds> lower_cross_entropy_loss(OnnxNode& n) {
  const Axes order = order_with_last(EW_TRY(resolve_axis(1, n.rank())), n.rank());
  const Operand rows = n.add(ops::Softmax{.logarithm = true}, {n.transpose(n.input(), order)});
  const ValueId log_probabilities = EW_TRY(n.transpose(rows, ops::inverse_order(order)));
  const ValueId loss = EW_TRY(likelihood_loss(n, log_probabilities));
  return ValueIds{loss, log_probabilities};
}

constexpr OnnxOperator kReductions[] = {
    {"ArgMax", {1, 1}, lower_arg_extreme<true>},
    {"ArgMin", {1, 1}, lower_arg_extreme<false>},
    {"CumProd", {2, 2}, lower_cumulation<true>},
    {"CumSum", {2, 2}, lower_cumulation<false>},
    {"Hardmax", {1, 1}, lower_hardmax},
    {"LogSoftmax", {1, 1}, lower_softmax<true>},
    {"NegativeLogLikelihoodLoss", {2, 3}, lower_likelihood_loss},
    {"ReduceL1", {1, 2}, lower_reduce<l1_norm>},
    {"ReduceL2", {1, 2}, lower_reduce<l2_norm>},
    {"ReduceLogSum", {1, 2}, lower_reduce<log_of_sum>},
    {"ReduceLogSumExp", {1, 2}, lower_reduce<log_of_sum_of_exponentials>},
    {"ReduceMax", {1, 2}, lower_reduce<plain_reduction<ReduceKind::kMax>>},
    {"ReduceMean", {1, 2}, lower_reduce<plain_reduction<ReduceKind::kMean>>},
    {"ReduceMin", {1, 2}, lower_reduce<plain_reduction<ReduceKind::kMin>>},
    {"ReduceProd", {1, 2}, lower_reduce<plain_reduction<ReduceKind::kProd>>},
    {"ReduceSum", {1, 2}, lower_reduce<plain_reduction<ReduceKind::kSum>>},
    {"ReduceSumSquare", {1, 2}, lower_reduce<sum_of_squares>},
    {"Softmax", {1, 1}, lower_softmax<false>},
    {"SoftmaxCrossEntropyLoss", {2, 3}, lower_cross_entropy_loss},
    {"TopK", {1, 2}, lower_top_k},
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
