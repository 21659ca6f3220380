// Recognizes decomposed activation functions by their coefficients, whatever the order of the operations.
#include <array>
#include <cmath>
#include <numbers>

#include "compiler/graph/rules/rules.h"
#include "compiler/graph/rules/scalars.h"

namespace edgewise::rules {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

using Cubic = std::array<double, 4>;  // coefficients, the constant one first

std::optional<Cubic> product_of(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// Reads a value as a polynomial in x.
class CubicReader {
 public:
  CubicReader(const Rewriter& r, ValueId x, Tolerance& tolerance) : r_(r), x_(x), tolerance_(tolerance) {}

  std::optional<Cubic> read(ValueId value) {
    if (value == x_) return Cubic{0, 1};
    if (--nodes_left_ < 0) return std::nullopt;
    const Node* node = r_.graph().producer(value);
    if (const std::optional<ScalarMap> map = ScalarMap::of(r_, node)) return read_map(*map);
    if (as_binary(r_, node, BinaryKind::kPow)) return read_power(*node);
    const bool adds = as_binary(r_, node, BinaryKind::kAdd);
    if (!adds && !as_binary(r_, node, BinaryKind::kMul)) return std::nullopt;
    std::optional<Cubic> a = read(node->inputs[0]);
    const std::optional<Cubic> b = read(node->inputs[1]);
    if (!a || !b) return std::nullopt;
    if (!adds) return product_of(*a, *b);
    for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
    return a;
  }

 private:
  std::optional<Cubic> read_map(const ScalarMap& map) {
    std::optional<Cubic> cubic = map.clamp.is_open() ? read(map.x) : std::nullopt;
    if (!cubic) return std::nullopt;
    tolerance_.include(map.tolerance);
    for (double& coefficient : *cubic) coefficient *= map.scale;
    (*cubic)[0] += map.shift;
    return cubic;
  }

  std::optional<Cubic> read_power(const Node& node) {
    const double exponent = scalar_of(r_, node.inputs[1]).value_or(0);
    const std::optional<Cubic> base = exponent == 2 || exponent == 3 ? read(node.inputs[0]) : std::nullopt;
    const std::optional<Cubic> square = base ? product_of(*base, *base) : std::nullopt;
    return square && exponent == 3 ? product_of(*square, *base) : square;
  }

  const Rewriter& r_;
  ValueId x_;
  Tolerance& tolerance_;
  int nodes_left_ = 12;
};

// x * height * gate(x * steepness), where the gate of `kind` rises from 0 to 1.
struct GatedActivation {
  UnaryKind kind;
  double height, steepness;
};

std::optional<GatedActivation> hard_gate(const ScalarMap& gate, const Tolerance& tolerance) {
  const double height = gate.clamp.high;
  if (gate.clamp.low != 0 || !tolerance.is_near(gate.shift / height, 0.5)) return std::nullopt;
  return GatedActivation{UnaryKind::kHardSwish, height, 6 * gate.scale / height};
}

// The gate is `outer` of `function` of `inner`.
std::optional<GatedActivation> smooth_gate(const ScalarMap& outer, UnaryKind function, const Cubic& inner,
                                           const Tolerance& tolerance) {
  if (!outer.clamp.is_open() || inner[0] != 0 || inner[2] != 0) return std::nullopt;
  if (function == UnaryKind::kSigmoid && outer.shift == 0 && inner[3] == 0)
    return GatedActivation{UnaryKind::kSilu, outer.scale, inner[1]};
  // Erf and tanh are odd, so a sign may stand inside or outside.
  if (!tolerance.is_near(std::abs(outer.scale), std::abs(outer.shift))) return std::nullopt;
  const double slope = inner[1] * std::copysign(1.0, outer.scale * outer.shift), height = 2 * outer.shift;
  if (function == UnaryKind::kErf && inner[3] == 0)
    return GatedActivation{UnaryKind::kGelu, height, slope * std::numbers::sqrt2};
  const double steepness = slope / (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  if (function == UnaryKind::kTanh && tolerance.is_near(steepness, 1) &&
      tolerance.is_near(inner[3] / inner[1], 0.044715))
    return GatedActivation{UnaryKind::kGeluTanh, height, 1};
  return std::nullopt;
}

std::optional<GatedActivation> read_gate(const Rewriter& r, ValueId gate, ValueId x, Tolerance& tolerance) {
  constexpr int kMaxMaps = 4;
  ScalarMap outer{gate};
  for (int i = 0; i < kMaxMaps; ++i) {
    const std::optional<ScalarMap> map = ScalarMap::of(r, r.private_producer(outer.x));
    if (map) outer = outer.after(*map);
  }
  tolerance.include(outer.tolerance);
  if (outer.x == x) return hard_gate(outer, tolerance);
  const auto function = r.private_producer<ops::Unary>(outer.x);
  const std::optional<Cubic> inner =
      function ? CubicReader(r, x, tolerance).read(function.input()) : std::nullopt;
  return inner ? smooth_gate(outer, function->kind, *inner, tolerance) : std::nullopt;
}

}  // namespace

// SiLU, HardSwish and GELU. A gate of steepness k gives f(k x) / k, whose factors fold into adjacent layers.
Rewrite find_gated_activation(Rewriter& r, const Node& node) {
  if (!as_binary(r, &node, BinaryKind::kMul)) return kNoMatch;
  for (const size_t side : {0, 1}) {
    const ScalarMap multiple = as_multiple(r, node.inputs[side]);
    if (r.type(multiple.x) != r.result()) continue;
    Tolerance tolerance = multiple.tolerance;
    const std::optional<GatedActivation> found = read_gate(r, node.inputs[1 - side], multiple.x, tolerance);
    if (!found) continue;
    const auto snapped = [&](double factor) { return tolerance.is_near(factor, 1) ? 1 : factor; };
    const double before = snapped(found->steepness), after = snapped(multiple.scale * found->height / before);
    if (!std::isnormal(static_cast<float>(before)) || !std::isnormal(static_cast<float>(after))) continue;
    const ValueId x = EW_TRY(add_scaled(r, multiple.x, before));
    return add_scaled(r, EW_TRY(r.add(ops::Unary{found->kind}, {x})), after);
  }
  return kNoMatch;
}

// Merges two maps that make a HardSigmoid or that cancel. Others stay, since their rounding may decide a
// Floor.
Rewrite merge_scalar_maps(Rewriter& r, const Node& node) {
  const std::optional<ScalarMap> second = ScalarMap::of(r, &node);
  const std::optional<ScalarMap> first =
      second ? ScalarMap::of(r, r.private_producer(second->x)) : std::nullopt;
  if (!first) return kNoMatch;
  const ScalarMap both = second->after(*first);
  if (first->only_scales() && second->only_scales() && both.tolerance.is_near(both.scale, 1)) return both.x;
  const ops::Unary gate{UnaryKind::kHardSigmoid, static_cast<float>(both.scale),
                        static_cast<float>(both.shift)};
  const bool is_gate = both.clamp.low == 0 && both.tolerance.is_near(both.clamp.high, 1) &&
                       std::isnormal(gate.alpha) && std::isnormal(gate.beta);
  return is_gate ? r.add(gate, {both.x}) : kNoMatch;
}

}  // namespace edgewise::rules
