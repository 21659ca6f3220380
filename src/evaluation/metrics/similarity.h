#pragma once

#include "base/tensor.h"

namespace edgewise {

// JSON has no infinity, so this SQNR stands for no error at all.
inline constexpr double kExactDb = 300;
// Above this, only the rounding of floats moves an SQNR.
inline constexpr double kAsGoodAsExactDb = 80;

// How close tensors are to what was expected, over all that were added.
class Similarity {
 public:
  // They have the same number of elements, of any type.
  void add(const Tensor& actual, const Tensor& expected);

  int64_t elements() const { return elements_; }
  // Places where one of the two is NaN or infinite and the other is not the same. The figures leave those
  // out.
  int64_t not_finite() const { return not_finite_; }

  // Places where both are finite. With none, the figures below are NaN.
  int64_t compared() const { return compared_; }

  // Two tensors of zeros give 1, and one gives 0.
  double cosine() const;
  // The expected power over that of the error, in decibels. It is infinite where there is no error.
  double sqnr_db() const;
  // The actual magnitude over the expected, which the cosine cannot see.
  double scale() const;
  double largest_error() const { return largest_error_; }

  void fields(auto& visit) {
    visit(elements_, compared_, not_finite_, actual_power_, expected_power_, error_power_, product_,
          largest_error_);
  }

 private:
  int64_t elements_ = 0, compared_ = 0, not_finite_ = 0;
  double actual_power_ = 0, expected_power_ = 0, error_power_ = 0, product_ = 0, largest_error_ = 0;
};

}  // namespace edgewise
