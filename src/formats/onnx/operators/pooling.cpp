#include "formats/onnx/operators.h"
#include "formats/onnx/operators/windows.h"

namespace edgewise::formats {
namespace {

template <ops::PoolKind kKind>
Operand lower_pool(OnnxNode& n) {
  n.ignore({"storage_order"});  // it concerns the indices
  ops::Pool pool{kKind, {EW_TRY(read_window(n, n.shape()))}};
  pool.geometry.overhang = n.flag("ceil_mode");
  pool.geometry.count_padding = n.flag("count_include_pad");
  // Floats hold every int8, so the result is exact.
  const Operand x = n.type().dtype == DType::kInt8 ? n.cast(n.input(), DType::kFloat32) : n.input();
  return with_rank(n, n.cast(n.add(pool, {with_two_axes(n, x)}), n.type().dtype), n.rank());
}

template <ops::ReduceKind kKind>
Operand lower_global_pool(OnnxNode& n) {
  if (n.rank() < 2) return invalid("its input {} has no channels", n.type());
  Axes axes = ops::identity_order(n.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  return n.add(ops::Reduce{kKind, axes}, {n.input()});
}

constexpr OnnxOperator kPooling[] = {
    {"AveragePool", {1, 1}, lower_pool<ops::PoolKind::kAverage>, "1-D and 2-D"},
    {"GlobalAveragePool", {1, 1}, lower_global_pool<ops::ReduceKind::kMean>},
    {"GlobalMaxPool", {1, 1}, lower_global_pool<ops::ReduceKind::kMax>},
    {"MaxPool", {1, 1}, lower_pool<ops::PoolKind::kMax>, "1-D and 2-D, without the indices"},
};

}  // namespace

OnnxOperators pooling_operators() { return kPooling; }

}  // namespace edgewise::formats
