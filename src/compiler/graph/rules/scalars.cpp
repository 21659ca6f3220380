#include "compiler/graph/rules/scalars.h"

#include <algorithm>
#include <cmath>

namespace edgewise::rules {
namespace {

using ops::BinaryKind;

std::optional<ScalarMap> map_of_unary(const ops::Unary& op, ValueId x) {
  if (op.kind == ops::UnaryKind::kClamp) return ScalarMap{x, 1, 0, {op.alpha, op.beta}};
  if (op.kind == ops::UnaryKind::kNeg) return ScalarMap{x, -1};
  if (op.kind != ops::UnaryKind::kHardSigmoid) return std::nullopt;
  ScalarMap map{x, op.alpha, op.beta, {0, 1}};
  map.tolerance.include(op.alpha);
  return map;
}

std::optional<ScalarMap> map_of_binary(const Rewriter& r, const ops::Binary& op, const ValueIds& inputs) {
  const bool x_is_first = !r.constant(inputs[0]);
  const ValueId x = inputs[x_is_first ? 0 : 1], operand = inputs[x_is_first ? 1 : 0];
  const std::optional<double> number = scalar_of(r, operand);
  if (!number || r.type(operand).rank() > r.type(x).rank()) return std::nullopt;
  return ScalarMap::of(op, x, *number, x_is_first);
}

bool reads_float32(const Rewriter& r, const Node* node) {
  return node && r.type(node->inputs[0]).dtype == DType::kFloat32;
}

}  // namespace

std::optional<double> scalar_of(const Rewriter& r, ValueId value) {
  const Tensor* constant = r.constant(value);
  if (!constant || constant->dtype() != DType::kFloat32 || constant->elements() != 1) return std::nullopt;
  return constant->values<float>()[0];
}

const Node* as_unary(const Rewriter& r, const Node* node, ops::UnaryKind kind) {
  const Match<ops::Unary> unary(node);
  return unary && unary->kind == kind && reads_float32(r, node) ? node : nullptr;
}

const Node* as_binary(const Rewriter& r, const Node* node, BinaryKind kind) {
  const Match<ops::Binary> binary(node);
  return binary && binary->kind == kind && binary->clamp.is_open() && reads_float32(r, node) ? node : nullptr;
}

void Tolerance::include(double constant) {
  are_fp16_ &= static_cast<float>(Half(static_cast<float>(constant))) == constant;
}

bool Tolerance::is_near(double value, double meant) const {
  return std::abs(value - meant) <= (are_fp16_ ? 3e-4 : 1e-6) * std::abs(meant);
}

std::optional<ScalarMap> ScalarMap::of(const ops::Binary& op, ValueId x, double number, bool x_is_first) {
  Tolerance tolerance;
  tolerance.include(number);
  const auto map = [&](double scale, double shift) {
    return ScalarMap{x, scale, shift, op.clamp, tolerance};
  };
  if (op.kind == BinaryKind::kAdd) return map(1, number);
  if (op.kind == BinaryKind::kSub) return x_is_first ? map(1, -number) : map(-1, number);
  if (op.kind == BinaryKind::kMul) return map(number, 0);
  if (op.kind == BinaryKind::kDiv && x_is_first) return map(1 / number, 0);
  return std::nullopt;
}

std::optional<ScalarMap> ScalarMap::of(const Rewriter& r, const Node* node) {
  if (!reads_float32(r, node)) return std::nullopt;
  std::optional<ScalarMap> map;
  if (const auto* unary = node->op.as<ops::Unary>()) map = map_of_unary(*unary, node->inputs[0]);
  if (const auto* binary = node->op.as<ops::Binary>()) map = map_of_binary(r, *binary, node->inputs);
  const bool is_valid = map && std::isnormal(static_cast<float>(map->scale)) && std::isfinite(map->shift) &&
                        map->clamp.low <= map->clamp.high;
  return is_valid ? map : std::nullopt;
}

ScalarMap ScalarMap::after(const ScalarMap& first) const {
  const auto a = static_cast<float>(first.clamp.low * scale + shift),
             b = static_cast<float>(first.clamp.high * scale + shift);
  ScalarMap both{first.x, first.scale * scale, first.shift * scale + shift,
                 ops::Clamp{std::min(a, b), std::max(a, b)}.then(clamp), tolerance};
  both.tolerance.include(first.tolerance);
  return both;
}

ScalarMap as_multiple(const Rewriter& r, ValueId value) {
  constexpr int kMaxFactors = 3;
  ScalarMap multiple{value};
  for (int i = 0; i < kMaxFactors; ++i) {
    const std::optional<ScalarMap> map = ScalarMap::of(r, r.private_producer(multiple.x));
    if (!map || !map->only_scales() || !std::isnormal(static_cast<float>(map->scale * multiple.scale))) break;
    multiple = multiple.after(*map);
  }
  return multiple;
}

Rewrite add_scaled(Rewriter& r, ValueId x, double factor) {
  if (factor == 1) return x;
  return r.add(ops::Binary{BinaryKind::kMul},
               {x, r.add_constant(Tensor::scalar(static_cast<float>(factor)))});
}

}  // namespace edgewise::rules
