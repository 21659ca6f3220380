// Operators that gather, scatter or mask by position.
#include <algorithm>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;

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

// Operators that make a mask from positions, or positions from a mask.

Operand lower_eye_like(OnnxNode& n) {
  if (n.rank() != 2) return invalid("the node takes a matrix, not {}", n.type());
  const ValueId diagonal = n.add_constant(Tensor::scalar(n.integer("k", 0)));
  const Operand mask =
      n.binary(BinaryKind::kEqual, diagonal_numbers(n, n.shape()[0], n.shape()[1]), diagonal);
  return n.cast(mask, EW_TRY(n.dtype("dtype", n.type().dtype)));
}

Operand lower_trilu(OnnxNode& n) {
  if (n.rank() < 2) return invalid("the node takes matrices, not {}", n.type());
  const Operand numbers = diagonal_numbers(n, n.shape()[n.rank() - 2], n.shape().back());
  const Operand k = scalar_input(n, 1, 0, DType::kInt64);
  const Operand is_kept = n.flag("upper", true) ? n.binary(BinaryKind::kLessOrEqual, k, numbers)
                                                : n.binary(BinaryKind::kLessOrEqual, numbers, k);
  return choose(n, is_kept, n.input(), n.number(0, n.input()));
}

Operand lower_one_hot(OnnxNode& n) {
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", -1), n.rank() + 1));
  const int64_t depth = EW_TRY(constant_scalar(n, 1)).to_vector<int64_t>()[0];
  const ValueId classes = EW_TRY(n.along_axis(count_up(n, depth), axis, n.rank() + 1));
  Shape shape = n.shape();
  shape.insert(shape.begin() + axis, 1);
  Operand index = n.reshape(n.cast(n.input(), DType::kInt64), shape);
  // The standard counts from the end since opset 11, and ONNX Runtime at every opset.
  const Operand is_negative = n.binary(BinaryKind::kLess, index, n.number(0, index));
  index = choose(n, is_negative, n.sum(index, n.add_constant(Tensor::scalar(depth))), index);
  const Operand values = n.reshape(n.input(2), {2});
  return n.add(ops::Select{}, {n.binary(BinaryKind::kEqual, index, classes), part_of(n, values, 0, 1, 1),
                               part_of(n, values, 0, 0, 1)});
}

// The flat positions of the elements of a constant input that are not zero.
Result<Shape> nonzero_positions(OnnxNode& n, size_t index) {
  const Tensor tensor = EW_TRY(n.constant(index));
  EW_TRY(n.spend(tensor.elements() / 8));
  const Tensor mask = tensor.converted(DType::kBool);
  const std::span<const uint8_t> is_set = mask.values<uint8_t>();
  Shape positions;
  for (int64_t i = 0; i < std::ssize(is_set); ++i) {
    if (is_set[i]) positions.push_back(i);
  }
  return positions;
}

Operand lower_non_zero(OnnxNode& n) {
  const auto column = [&](const Shape& values) { return n.add_constant(Tensor::of({n.rank(), 1}, values)); };
  const ValueId positions = n.add_constant(Tensor::list(EW_TRY(nonzero_positions(n, 0))));
  const Operand quotients = n.divide(positions, column(strides_of(n.shape())));
  return n.binary(BinaryKind::kMod, quotients, column(n.shape()));
}

Operand lower_compress(OnnxNode& n) {
  if (n.rank(1) != 1) return invalid("the condition is {}, and must be a list", n.type(1));
  const ValueId positions = n.add_constant(Tensor::list(EW_TRY(nonzero_positions(n, 1))));
  if (!n.has("axis")) return n.add(ops::Gather{0}, {n.reshape(n.input(), {n.type().elements()}), positions});
  const int64_t axis = EW_TRY(resolve_axis(n.integer("axis", 0), n.rank()));
  return n.add(ops::Gather{axis}, {n.input(), positions});
}

constexpr OnnxOperator kIndexers[] = {
    {"Compress", {2, 2}, lower_compress, "the condition must be known at compile time"},
    {"EyeLike", {1, 1}, lower_eye_like},
    {"GatherElements", {2, 2}, lower_gather_at<false>},
    {"GatherND", {2, 2}, lower_gather_at<true>},
    {"NonZero", {1, 1}, lower_non_zero, "the input must be known at compile time"},
    {"OneHot", {3, 3}, lower_one_hot},
    {"ReverseSequence", {2, 2}, lower_reverse_sequence},
    {"Scatter", {3, 3}, lower_scatter_at<false>},
    {"ScatterElements", {3, 3}, lower_scatter_at<false>},
    {"ScatterND", {3, 3}, lower_scatter_at<true>},
    {"Trilu", {1, 2}, lower_trilu},
};

}  // namespace

OnnxOperators indexing_operators() { return kIndexers; }

}  // namespace edgewise::formats
