#pragma once

#include "base/tensor.h"
#include "host/fields.h"

namespace edgewise {

// JSON has no infinity, so this SQNR stands for no error at all.
inline constexpr double kExactDb = 300;
// Above this, only the rounding of floats moves an SQNR.
inline constexpr double kAsGoodAsExactDb = 80;

inline double finite_db(double sqnr_db) { return std::clamp(sqnr_db, -kExactDb, kExactDb); }

// Cosine similarity and signal-to-quantization-noise ratio (SQNR), pooled over all the tensors that were
// added.
class Similarity {
 public:
  // The two have the same number of elements, of any type.
  void add(const Tensor& actual, const Tensor& expected);

  int64_t elements() const { return elements_; }
  // Elements that are NaN or infinite on one side only. The statistics leave them out.
  int64_t not_finite() const { return not_finite_; }

  // Elements that are finite on both sides. With none, the statistics below are NaN.
  int64_t compared() const { return compared_; }

  // Two tensors of zeros give 1, and zeros on one side give 0.
  double cosine() const;
  // The expected power over that of the error, in decibels. It is infinite where there is no error.
  double sqnr_db() const;
  // The actual magnitude over the expected, which the cosine cannot see.
  double scale() const;
  double largest_error() const { return largest_error_; }

  // JSON is not read back.
  void fields(RecordVisitor& visit) {
    visit.derived("cosine", cosine());
    visit.derived("sqnr_db", finite_db(sqnr_db()));
    visit.derived("scale", scale());
    visit.derived("max_error", largest_error_);
    visit.derived("not_finite", not_finite_);
    visit.cached(elements_, compared_, not_finite_, actual_power_, expected_power_, error_power_, product_,
                 largest_error_);
  }

 private:
  int64_t elements_ = 0, compared_ = 0, not_finite_ = 0;
  double actual_power_ = 0, expected_power_ = 0, error_power_ = 0, product_ = 0, largest_error_ = 0;
};

}  // namespace edgewise
