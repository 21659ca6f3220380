#include "formats/onnx/operators.h"

namespace edgewise::formats {
namespace {

template <bool kByTuples>
Result<ops::Indexing> read_indexing(OnnxNode& n) {
  if (!is_integer(n.type(1).dtype)) return invalid("its indices are {}", n.type(1));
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

constexpr OnnxOperator kIndexers[] = {
    {"GatherElements", {2, 2}, lower_gather_at<false>}, {"GatherND", {2, 2}, lower_gather_at<true>},
    {"Scatter", {3, 3}, lower_scatter_at<false>},       {"ScatterElements", {3, 3}, lower_scatter_at<false>},
    {"ScatterND", {3, 3}, lower_scatter_at<true>},
};

}  // namespace

OnnxOperators indexing_operators() { return kIndexers; }

}  // namespace edgewise::formats
