#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::ReduceKind;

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

constexpr OnnxOperator kLosses[] = {
    {"NegativeLogLikelihoodLoss", {2, 3}, lower_likelihood_loss},
    {"SoftmaxCrossEntropyLoss", {2, 3}, lower_cross_entropy_loss},
};

}  // namespace

OnnxOperators loss_operators() { return kLosses; }

}  // namespace edgewise::formats
