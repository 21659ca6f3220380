// The quantizer's linear algebra. Eigen stays behind this header because it is slow to compile. Everything
// runs on the calling thread, so results do not depend on the thread count.
#pragma once

#include <cstdint>
#include <vector>

namespace edgewise {

// A part of a row-major matrix.
struct MatrixView {
  const float* data;
  int64_t rows, columns, stride;

  MatrixView part(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + row * stride + column, height, width, stride};
  }
};

struct Matrix {
  int64_t rows = 0, columns = 0;
  std::vector<float> values = std::vector<float>(rows * columns);

  float* operator[](int64_t row) { return values.data() + row * columns; }
  const float* operator[](int64_t row) const { return values.data() + row * columns; }
  MatrixView view() const { return {values.data(), rows, columns, columns}; }
};

// a^T b
Matrix transposed_product(const MatrixView& a, const MatrixView& b);

// Adds x^T x to the lower triangle.
void add_outer_products(Matrix& sums, const MatrixView& x);

// In-place Cholesky factorization L L^T of the lower triangle. False if the matrix is not positive definite.
[[nodiscard]] bool factor_cholesky(Matrix& matrix);

}  // namespace edgewise
