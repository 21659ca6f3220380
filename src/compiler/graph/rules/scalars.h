// Matches arithmetic with scalar constants, which every exporter writes in its own way.
#pragma once

#include "compiler/graph/rewriter.h"
#include "engine/ops/elementwise.h"

namespace edgewise::rules {

// The value of a float32 constant of one element.
std::optional<double> scalar_of(const Rewriter& r, ValueId value);

// Returns the node if it is an unclamped float32 operator of this kind, and otherwise null.
const Node* as_unary(const Rewriter& r, const Node* node, ops::UnaryKind kind);
const Node* as_binary(const Rewriter& r, const Node* node, ops::BinaryKind kind);

// The relative tolerance for matching a model's constants against exact coefficients.
class Tolerance {
 public:
  // Constants that all fit in float16 may have been rounded to it.
  void include(double constant);
  void include(const Tolerance& other) { are_fp16_ &= other.are_fp16_; }
  bool is_near(double value, double meant) const;

 private:
  bool are_fp16_ = true;
};

// clamp(x * scale + shift) in float32, where the scale is not zero.
struct ScalarMap {
  ValueId x;
  double scale = 1, shift = 0;
  ops::Clamp clamp;
  Tolerance tolerance;

  static std::optional<ScalarMap> of(const Rewriter& r, const Node* node);
  // `op` applied to x and a number, in either order. The scale may be zero or infinite.
  static std::optional<ScalarMap> of(const ops::Binary& op, ValueId x, double number, bool x_is_first);
  // This map, applied to the result of `first`.
  ScalarMap after(const ScalarMap& first) const;
  bool only_scales() const { return shift == 0 && clamp.is_open(); }
};

// `value` as a multiple of another, through products that nothing else reads.
ScalarMap as_multiple(const Rewriter& r, ValueId value);

// x * factor, which is x for a factor of 1.
Rewrite add_scaled(Rewriter& r, ValueId x, double factor);

}  // namespace edgewise::rules
