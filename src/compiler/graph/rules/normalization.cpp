// Recognizes decomposed normalizations. fold_affine_into_producer then absorbs their gamma and beta.
#include <algorithm>

#include "compiler/graph/rules/rules.h"
#include "compiler/graph/rules/scalars.h"
#include "engine/ops/movement.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"

namespace edgewise::rules {
namespace {

using ops::BinaryKind;

// sqrt(mean(x * x) + epsilon), or its inverse times a constant.
struct RootMeanSquare {
  ValueId x;
  Axes axes;
  float epsilon;
  ValueId gamma = kNoValue;
};

// A matched normalization: its input, and the affine terms after it.
struct FoundNormalization {
  ValueId x;
  bool centred;
  RootMeanSquare spread;
  ValueId bias = kNoValue;
};

class NormalizationReader {
 public:
  explicit NormalizationReader(const Rewriter& r) : r_(r) {}

  std::optional<FoundNormalization> read(const Node& node) const {
    if (as_binary(r_, &node, BinaryKind::kDiv)) return quotient(node.inputs[0], root(node.inputs[1]));
    for (const size_t side : {0, 1}) {
      std::optional<FoundNormalization> found;
      if (as_binary(r_, &node, BinaryKind::kMul))
        found = quotient(node.inputs[side], scaled_inverse_root(node.inputs[1 - side]));
      if (as_binary(r_, &node, BinaryKind::kAdd)) found = expanded(node.inputs[side], node.inputs[1 - side]);
      if (found) return found;
    }
    return std::nullopt;
  }

 private:
  const Node* made_by(ValueId value, BinaryKind kind) const {
    return as_binary(r_, r_.graph().producer(value), kind);
  }
  const Node* made_by(ValueId value, ops::UnaryKind kind) const {
    return as_unary(r_, r_.graph().producer(value), kind);
  }

  // base_of(), averaged() and centred() return the operand of a matching value, or kNoValue.
  ValueId base_of(ValueId value, double exponent) const {
    const Node* power = made_by(value, BinaryKind::kPow);
    if (power && scalar_of(r_, power->inputs[1]) == exponent && r_.type(power->inputs[0]) == r_.type(value))
      return power->inputs[0];
    const Node* other = exponent == 2     ? made_by(value, BinaryKind::kMul)
                        : exponent == 0.5 ? made_by(value, ops::UnaryKind::kSqrt)
                        : exponent == -1  ? made_by(value, ops::UnaryKind::kReciprocal)
                                          : nullptr;
    if (other && other->inputs.front() == other->inputs.back()) return other->inputs[0];
    const Node* division = exponent == -1 ? made_by(value, BinaryKind::kDiv) : nullptr;
    return division && scalar_of(r_, division->inputs[0]) == 1 ? division->inputs[1] : kNoValue;
  }
  ValueId averaged(ValueId value, const Axes& axes) const {
    const auto mean = r_.producer<ops::Reduce>(value);
    return mean && mean->kind == ops::ReduceKind::kMean && mean->axes == axes ? mean.input() : kNoValue;
  }
  ValueId centred(ValueId value, const Axes& axes) const {
    const Node* difference = made_by(value, BinaryKind::kSub);
    const bool is_centred = difference && averaged(difference->inputs[1], axes) == difference->inputs[0];
    return is_centred ? difference->inputs[0] : kNoValue;
  }

  std::optional<RootMeanSquare> under_root(ValueId value) const {
    if (value == kNoValue) return std::nullopt;
    const ScalarMap sum = ScalarMap::of(r_, r_.graph().producer(value)).value_or(ScalarMap{value});
    const auto mean = r_.producer<ops::Reduce>(sum.x);
    if (sum.scale != 1 || sum.shift < 0 || !sum.clamp.is_open() || !mean ||
        mean->kind != ops::ReduceKind::kMean)
      return std::nullopt;
    const ValueId x = base_of(mean.input(), 2);
    if (x == kNoValue) return std::nullopt;
    return RootMeanSquare{x, mean->axes, static_cast<float>(sum.shift)};
  }

  std::optional<RootMeanSquare> root(ValueId value) const { return under_root(base_of(value, 0.5)); }

  std::optional<RootMeanSquare> inverse_root(ValueId value) const {
    const ValueId inverted = base_of(value, -1);
    return inverted == kNoValue ? under_root(base_of(value, -0.5)) : root(inverted);
  }

  std::optional<RootMeanSquare> scaled_inverse_root(ValueId value) const {
    const Node* product = made_by(value, BinaryKind::kMul);
    if (!product) return inverse_root(value);
    const size_t side = r_.constant(product->inputs[0]) ? 1 : 0;
    std::optional<RootMeanSquare> spread = inverse_root(product->inputs[side]);
    if (!spread || !r_.constant(product->inputs[1 - side])) return std::nullopt;
    spread->gamma = product->inputs[1 - side];
    return spread;
  }

  // Some exporters subtract the mean twice, once for each of its uses.
  std::optional<FoundNormalization> quotient(ValueId dividend,
                                             const std::optional<RootMeanSquare>& spread) const {
    if (!spread) return std::nullopt;
    const ValueId x = centred(dividend, spread->axes);
    if (x != kNoValue && x == centred(spread->x, spread->axes)) return FoundNormalization{x, true, *spread};
    return dividend == spread->x ? std::optional(FoundNormalization{dividend, false, *spread}) : std::nullopt;
  }

  // x * factor + (bias - mean * factor), as TensorFlow has it.
  std::optional<FoundNormalization> expanded(ValueId first, ValueId second) const {
    const Node *scaled = made_by(first, BinaryKind::kMul), *offset = made_by(second, BinaryKind::kSub);
    const Node* scaled_mean = offset ? made_by(offset->inputs[1], BinaryKind::kMul) : nullptr;
    if (!scaled || !scaled_mean || !r_.constant(offset->inputs[0])) return std::nullopt;
    for (const size_t side : {0, 1}) {
      const ValueId x = scaled->inputs[side], factor = scaled->inputs[1 - side];
      const size_t mean_side = scaled_mean->inputs[0] == factor ? 1 : 0;
      const std::optional<RootMeanSquare> spread = scaled_inverse_root(factor);
      if (spread && scaled_mean->inputs[1 - mean_side] == factor && centred(spread->x, spread->axes) == x &&
          averaged(scaled_mean->inputs[mean_side], spread->axes) == x)
        return FoundNormalization{x, true, *spread, offset->inputs[0]};
    }
    return std::nullopt;
  }

  const Rewriter& r_;
};

Rewrite add_plain_normalize(Rewriter& r, const ops::Normalize& op, ValueId x) {
  const auto list = [&](float value) {
    return r.add_constant(Tensor::list(std::vector(op.channels(r.type(x)), value)));
  };
  return r.add(op, {x, list(1), list(0)});
}

// `axes` are one axis, or the last few.
Rewrite add_normalize_over(Rewriter& r, ops::Normalize op, ValueId x, const Axes& axes) {
  const TensorType& type = r.type(x);
  if (axes.size() > 1 && axes[0] == 2 && op.centred) op.groups = type.shape[1];
  if (op.groups > 0 || axes[0] == type.rank() - 1) return add_plain_normalize(r, op, x);
  if (axes.size() == 1) {
    Axes order = ops::identity_order(type.rank());
    std::rotate(order.begin() + axes[0], order.begin() + axes[0] + 1, order.end());
    const ValueId y = EW_TRY(add_plain_normalize(r, op, EW_TRY(r.add(ops::Transpose{order}, {x}))));
    return r.add(ops::Transpose{ops::inverse_order(order)}, {y});
  }
  Shape lines(type.shape.begin(), type.shape.begin() + axes[0]);
  lines.push_back(type.extent(axes[0], type.rank()));
  const ValueId y = EW_TRY(add_plain_normalize(r, op, EW_TRY(r.add(ops::Reshape{lines}, {x}))));
  return r.add(ops::Reshape{type.shape}, {y});
}

}  // namespace

// Decomposed LayerNormalization and RMSNormalization.
Rewrite find_normalization(Rewriter& r, const Node& node) {
  const std::optional<FoundNormalization> found = NormalizationReader(r).read(node);
  if (!found || r.type(found->x) != r.result() || r.result().elements() == 0) return kNoMatch;
  const Axes& axes = found->spread.axes;
  const bool are_last =
      !axes.empty() && axes[0] + std::ssize(axes) == r.result().rank() && std::ranges::is_sorted(axes);
  if (axes.size() != 1 && !are_last) return kNoMatch;
  ValueId y = EW_TRY(add_normalize_over(r, {found->spread.epsilon, found->centred}, found->x, axes));
  if (found->spread.gamma != kNoValue)
    y = EW_TRY(r.add(ops::Binary{BinaryKind::kMul}, {y, found->spread.gamma}));
  return found->bias == kNoValue ? y : r.add(ops::Binary{BinaryKind::kAdd}, {y, found->bias});
}

// PyTorch writes GroupNorm as an InstanceNormalization of [batch, groups, the rest], between two reshapes.
Rewrite find_group_normalization(Rewriter& r, const Node& node) {
  const auto normalize = r.private_producer<ops::Normalize>(node.inputs[0]);
  if (!node.op.is<ops::Reshape>() || !normalize || normalize->groups == 0 ||
      normalize->layout != ops::Layout::kChannelsFirst || r.result().rank() < 3 || r.result().elements() == 0)
    return kNoMatch;
  const auto grouping = r.producer<ops::Reshape>(normalize.input());
  const Shape &shape = r.result().shape, &grouped = r.type(normalize.input()).shape;
  if (!grouping || r.type(grouping.input()).rank() < 2 || r.type(grouping.input()).shape[1] != shape[1] ||
      grouped[0] != shape[0] || shape[1] % grouped[1] != 0)
    return kNoMatch;
  ValueIds inputs = {EW_TRY(r.add(node.op, {grouping.input()}))};
  for (const size_t index : {ops::Normalize::kGains, ops::Normalize::kBias}) {
    const ValueId column = EW_TRY(r.add(ops::Reshape{{grouped[1], 1}}, {normalize.input(index)}));
    const ValueId repeated = EW_TRY(r.add(ops::Expand{{grouped[1], shape[1] / grouped[1]}}, {column}));
    inputs.push_back(EW_TRY(r.add(ops::Reshape{{shape[1]}}, {repeated})));
  }
  return r.add(*normalize.op, inputs, normalize.node);
}

}  // namespace edgewise::rules
