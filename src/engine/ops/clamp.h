#pragma once

#include <limits>

#include "engine/ops/attributes.h"

namespace edgewise::ops {

// A fused activation: bounds on an operator's own result. Relu is {0, infinity}. NaN propagates.
struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  void fields(FieldVisitor& visit) {
    visit("low", low);
    visit("high", high);
  }
  bool operator==(const Clamp&) const = default;

  bool is_open() const { return *this == Clamp{}; }
  template <class T>
  T operator()(T x) const {
    x = x < low ? low : x;
    return x > high ? high : x;
  }
  // The composition of this clamp and then `next`.
  Clamp then(const Clamp& next) const { return {next((*this)(Clamp{}.low)), next(high)}; }
};

}  // namespace edgewise::ops
