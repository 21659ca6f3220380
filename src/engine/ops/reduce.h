#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

enum class ReduceKind { kSum, kMean, kProd, kMax, kMin };

inline std::span<const std::string_view> names_of(ReduceKind /*unused*/) {
  static constexpr std::string_view kNames[] = {"Sum", "Mean", "Prod", "Max", "Min"};
  return kNames;
}

// The reduced axes stay, with size 1. Max and Min propagate NaN. An empty set gives the neutral element.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  static constexpr Arity kInputs{1, 1};
  ReduceKind kind = ReduceKind::kSum;
  Axes axes;

  void fields(FieldVisitor& visit) {
    visit("kind", kind);
    visit("axes", axes);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Along the last axis.
struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  static constexpr Arity kInputs{1, 1};
  bool logarithm = false;

  void fields(FieldVisitor& visit) { visit("logarithm", logarithm); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
