#include "compiler/quant/matrix.h"

#include <Eigen/Cholesky>

namespace edgewise {
namespace {

// Eigen's matrices are column-major, so each of these is our matrix transposed.
auto transpose_of(const MatrixView& m) {
  return Eigen::Map<const Eigen::MatrixXf, Eigen::Unaligned, Eigen::OuterStride<>>(
      m.data, m.columns, m.rows, Eigen::OuterStride<>(m.stride));
}
auto transpose_of(Matrix& m) { return Eigen::Map<Eigen::MatrixXf>(m.values.data(), m.columns, m.rows); }

}  // namespace

Matrix transposed_product(const MatrixView& a, const MatrixView& b) {
  Matrix product{a.columns, b.columns};
  transpose_of(product).noalias() = transpose_of(b) * transpose_of(a).transpose();
  return product;
}

void add_outer_products(Matrix& sums, const MatrixView& x) {
  transpose_of(sums).selfadjointView<Eigen::Upper>().rankUpdate(transpose_of(x));
}

bool factor_cholesky(Matrix& matrix) {
  auto in_place = transpose_of(matrix);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>, Eigen::Upper>(in_place).info() == Eigen::Success;
}

}  // namespace edgewise
