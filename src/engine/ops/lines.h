// Operators that treat each line along one axis by itself, for any type of number.
#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// The `count` best of each line, best first, and their int64 indices. NaN is above every number. Ties go to
// the earlier element.
struct TopK {
  static constexpr std::string_view kName = "TopK";
  static constexpr Arity kInputs{1, 1};
  int64_t axis = 0, count = 1;
  bool largest = true;
  bool prefer_last = false;  // ties go to the later element; only with a count of 1

  void fields(FieldVisitor& visit);
  Result<TensorTypes> infer(const TensorTypes& inputs) const;
};

// CumSum, or a cumulative product.
struct Cumulate {
  static constexpr std::string_view kName = "Cumulate";
  static constexpr Arity kInputs{1, 1};
  int64_t axis = 0;
  bool product = false;
  bool exclusive = false;  // an element is no part of its own result
  bool reverse = false;

  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
