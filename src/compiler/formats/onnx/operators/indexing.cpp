#include <algorithm>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

template <bool kByTuples>
Result<ops::Indexing> read_indexing(OnnxNode& n) {
  if (!is_integer(n.type(1).dtype)) return invalid("the indices are {}", n.type(1));
  if (kByTuples) return ops::Indexing{true, n.integer("batch_dims", 0)};
  return ops::Indexing{false, EW_TRY(resolve_axis(n.integer("axis", 0), n.rank()))};
}

template <bool kByTuples>
Operand lower_gather_at(OnnxNode& n) {
  const ops::GatherAt op{EW_TRY(read_indexing<kByTuples>(n))};
  return n.add(op, {n.input(0), n.cast(n.input(1), DType::kInt64)});
}

template <bool kByTuples>
Operand lower_scatter_at(OnnxNode& n) {
  const ops::Indexing indexing = EW_TRY(read_indexing<kByTuples>(n));
  const ops::ScatterAt op{indexing, EW_TRY(n.choice("reduction", ops::Update::kReplace))};
  return n.add(op, {n.input(0), n.cast(n.input(1), DType::kInt64), n.input(2)});
}

// Each sequence is gathered in its own order. The lengths change no shape, so a run may give them.
Operand lower_reverse_sequence(OnnxNode& n) {
  const int64_t batch_axis = n.integer("batch_axis", 1), time_axis = n.integer("time_axis", 0);
  if (n.rank() < 2 || std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1)
    return invalid("batch_axis and time_axis must be the first two axes of {}", n.type());
  const int64_t batch = n.shape()[batch_axis], steps = n.shape()[time_axis];
  if (n.type(1) != TensorType{DType::kInt64, {batch}})
    return invalid("lengths {} do not suit a batch of {}", n.type(1), batch);
  if (const Tensor* known = n.graph().constant(n.input(1))) {
    for (const int64_t length : known->values<int64_t>()) {
      if (length < 0 || length > steps) return invalid("a length of {} is outside 0 to {}", length, steps);
    }
  }
  const Operand lengths = n.reshape(n.input(1), {batch, 1}), times = count_up(n, steps);
  const Operand mirrored = n.subtract(n.subtract(lengths, n.number(1, times)), times);
  const Operand order = choose(n, n.binary(ops::BinaryKind::kLess, times, lengths), mirrored, times);
  // A negative length, like one that is too long, makes an index that fails the run.
  const Operand is_negative = n.binary(ops::BinaryKind::kLess, lengths, n.number(0, times));
  const Operand indices = choose(n, is_negative, n.add_constant(Tensor::scalar(steps)), order);
  Axes batch_first = ops::identity_order(n.rank());
  if (batch_axis == 1) std::swap(batch_first[0], batch_first[1]);
  const Operand reversed =
      n.add(ops::GatherAt{{.by_tuples = true, .axis = 1}},
            {n.transpose(n.input(), batch_first), n.reshape(indices, {batch, steps, 1})});
  return n.transpose(reversed, batch_first);
}

constexpr OnnxOperator kIndexers[] = {
    {"GatherElements", {2, 2}, lower_gather_at<false>},   {"GatherND", {2, 2}, lower_gather_at<true>},
    {"ReverseSequence", {2, 2}, lower_reverse_sequence},  {"Scatter", {3, 3}, lower_scatter_at<false>},
    {"ScatterElements", {3, 3}, lower_scatter_at<false>}, {"ScatterND", {3, 3}, lower_scatter_at<true>},
};

}  // namespace

OnnxOperators indexing_operators() { return kIndexers; }

}  // namespace edgewise::formats
