// Ranking and running totals along one axis.
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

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

constexpr OnnxOperator kLineOperators[] = {
    {"ArgMax", {1, 1}, lower_arg_extreme<true>}, {"ArgMin", {1, 1}, lower_arg_extreme<false>},
    {"CumProd", {2, 2}, lower_cumulation<true>}, {"CumSum", {2, 2}, lower_cumulation<false>},
    {"Hardmax", {1, 1}, lower_hardmax},          {"TopK", {1, 2}, lower_top_k},
};

}  // namespace

OnnxOperators line_operators() { return kLineOperators; }

}  // namespace edgewise::formats
