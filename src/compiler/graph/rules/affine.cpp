// Rules that move scales, shifts and clamps into a neighbouring step, which saves a trip through memory.
#include <algorithm>
#include <cmath>

#include "compiler/graph/rules/rules.h"
#include "compiler/graph/rules/scalars.h"
#include "engine/ops/conv_transpose.h"
#include "engine/ops/normalize.h"

namespace edgewise::rules {
namespace {

using ops::BinaryKind;

// An operator whose float32 result is clamp(something * multipliers + offsets), per channel. A float
// convolution's multipliers are its weights.
struct Linear {
  const Node* node;
  ops::Clamp clamp;
  int64_t axis;        // of the result's channels
  size_t multipliers;  // an input's index; the offsets are the next input

  static std::optional<Linear> of(const Rewriter& r, const Node* node) {
    if (!node || r.type(node->outputs[0]).dtype != DType::kFloat32) return std::nullopt;
    const TensorType& result = r.type(node->outputs[0]);
    const auto axis = [&](const auto* conv) {
      return conv->geometry.channel_axis(result, r.type(node->inputs[1]));
    };
    if (const auto* conv = node->op.as<ops::Conv>())
      return Linear{node, conv->clamp, axis(conv), ops::Conv::kWeights};
    if (const auto* conv = node->op.as<ops::QuantizedConv>(); conv && conv->epilogue.empty())
      return Linear{node, conv->rounding.clamp, axis(conv), ops::QuantizedConv::kScales};
    if (const auto* conv = node->op.as<ops::ConvTranspose>())
      return Linear{node, {}, axis(conv), ops::ConvTranspose::kWeights};
    const auto* normalize = node->op.as<ops::Normalize>();
    if (!normalize) return std::nullopt;
    const bool is_last = normalize->groups == 0 || normalize->layout == ops::Layout::kChannelsLast;
    return Linear{node, normalize->clamp, is_last ? result.rank() - 1 : 1, ops::Normalize::kGains};
  }

  size_t offsets() const { return multipliers + 1; }
  bool has_residual() const { return node->inputs.size() > offsets() + 1; }
  bool can_clamp() const { return !node->op.is<ops::ConvTranspose>(); }

  Rewrite rebuild(Rewriter& r, const ValueIds& inputs, const ops::Clamp& bounds) const {
    const auto add_clamped = [&](auto op) {
      if constexpr (requires { op.rounding; }) {
        op.rounding.clamp = bounds;
      } else {
        op.clamp = bounds;
      }
      return r.add(op, inputs, node);
    };
    if (const auto* conv = node->op.as<ops::Conv>()) return add_clamped(*conv);
    if (const auto* conv = node->op.as<ops::QuantizedConv>()) return add_clamped(*conv);
    if (const auto* normalize = node->op.as<ops::Normalize>()) return add_clamped(*normalize);
    const ValueId y = EW_TRY(r.add(node->op, inputs, node));
    return bounds.is_open() ? y : r.add(ops::Unary::clamping(bounds), {y});
  }
};

// The computed input of a node that may be an Affine.
ValueId varying_input(const Rewriter& r, const Node& node) {
  return r.constant(node.inputs[0]) ? node.inputs.back() : node.inputs[0];
}

// clamp(x * scales + shifts), for each channel.
struct Affine {
  ValueId x;
  std::vector<float> scales, shifts;
  ops::Clamp clamp;

  static std::optional<Affine> of(const Rewriter& r, const Node* node, int64_t axis) {
    if (!node) return std::nullopt;
    const ValueId x = varying_input(r, *node);
    const TensorType& type = r.type(x);
    if (type.dtype != DType::kFloat32 || axis >= type.rank() || type.elements() == 0) return std::nullopt;
    const auto for_all = [&](double value) {
      return std::vector(type.shape[axis], static_cast<float>(value));
    };
    if (const std::optional<ScalarMap> map = ScalarMap::of(r, node))
      return Affine{x, for_all(map->scale), for_all(map->shift), map->clamp};
    const auto* binary = node->op.as<ops::Binary>();
    const bool x_is_first = x == node->inputs[0];
    const auto operand =
        binary ? per_channel(r.constant(node->inputs[x_is_first ? 1 : 0]), type.shape, axis) : std::nullopt;
    if (!operand) return std::nullopt;
    Affine affine{x, for_all(1), for_all(0), binary->clamp};
    for (size_t c = 0; c < operand->size(); ++c) {
      const std::optional<ScalarMap> map = ScalarMap::of(*binary, x, (*operand)[c], x_is_first);
      if (!map || !std::isfinite(static_cast<float>(map->scale)) || !std::isfinite(map->shift))
        return std::nullopt;
      affine.scales[c] = static_cast<float>(map->scale);
      affine.shifts[c] = static_cast<float>(map->shift);
    }
    return affine;
  }

  bool has_scales() const {
    return std::ranges::any_of(scales, [](float scale) { return scale != 1; });
  }
  bool has_shifts() const {
    return std::ranges::any_of(shifts, [](float shift) { return shift != 0; });
  }

  // The clamp after the scales and shifts that equals `earlier` before them, if all channels agree on it.
  std::optional<ops::Clamp> moved(const ops::Clamp& earlier) const {
    if (earlier.is_open()) return earlier;
    std::optional<ops::Clamp> all;
    for (size_t c = 0; c < scales.size(); ++c) {
      const float a = earlier.low * scales[c] + shifts[c], b = earlier.high * scales[c] + shifts[c];
      const ops::Clamp own{std::min(a, b), std::max(a, b)};
      if (scales[c] == 0 || !(earlier.low <= earlier.high) || own != all.value_or(own)) return std::nullopt;
      all = own;
    }
    return all;
  }
};

// A float32 copy, whose elements can be changed.
Tensor widened_copy(const Tensor& tensor) {
  Tensor copy({DType::kFloat32, tensor.shape()});
  convert(tensor.bytes().data(), tensor.dtype(), copy.bytes().data(), DType::kFloat32, tensor.elements());
  return copy;
}

// Calls visit(channel, first index, run of weights), for weights of [first, channels of one group, ...].
template <class Visitor>
void for_each_channel(Tensor& weights, int64_t groups, const Visitor& visit) {
  const int64_t firsts = weights.shape()[0], members = weights.shape()[1];
  const int64_t length = weights.type().extent(2, weights.type().rank());
  const std::span<float> values = weights.values<float>();
  for (int64_t i = 0; i < firsts; ++i) {
    const int64_t group_start = i / (firsts / groups) * members;
    for (int64_t j = 0; j < members; ++j)
      visit(group_start + j, i, values.subspan((i * members + j) * length, length));
  }
}

Tensor scaled_multipliers(const Linear& linear, const Tensor& multipliers, const Affine& affine) {
  Tensor result = widened_copy(multipliers);
  const auto scale = [&](int64_t channel, int64_t /*first*/, std::span<float> run) {
    for (float& multiplier : run) multiplier *= affine.scales[channel];
  };
  if (const auto* transposed = linear.node->op.as<ops::ConvTranspose>()) {
    for_each_channel(result, transposed->geometry.groups, scale);
  } else {
    const int64_t length = result.type().extent(1, result.type().rank());
    for (int64_t c = 0; c < result.shape()[0]; ++c)
      scale(c, c, result.values<float>().subspan(c * length, length));
  }
  return result;
}

}  // namespace

std::optional<std::vector<float>> per_channel(const Tensor* constant, const Shape& shape, int64_t axis) {
  if (!constant || constant->shape().size() > shape.size()) return std::nullopt;
  if (constant->elements() == 1) return std::vector<float>(shape[axis], constant->to_vector<float>()[0]);
  const int64_t own_axis = axis - std::ssize(shape) + constant->type().rank();
  if (own_axis < 0 || constant->shape()[own_axis] != shape[axis] || constant->elements() != shape[axis])
    return std::nullopt;
  return constant->to_vector<float>();
}

// Folds a per-channel scale or shift into the preceding convolution or normalization. This folds
// BatchNormalization, which the importer lowers to Mul and Add.
Rewrite fold_affine_into_producer(Rewriter& r, const Node& node) {
  const std::optional<Linear> linear = Linear::of(r, r.private_producer(varying_input(r, node)));
  if (!linear || linear->has_residual() || as_unary(r, &node, ops::UnaryKind::kClamp)) return kNoMatch;
  const std::optional<Affine> affine = Affine::of(r, &node, linear->axis);
  const std::optional<ops::Clamp> clamp = affine ? affine->moved(linear->clamp) : std::nullopt;
  ValueIds inputs = linear->node->inputs;
  const Tensor *multipliers = r.constant(inputs[linear->multipliers]),
               *offsets = r.constant(inputs[linear->offsets()]);
  if (!clamp || !offsets || (!multipliers && affine->has_scales())) return kNoMatch;

  if (affine->has_scales())
    inputs[linear->multipliers] = r.add_constant(scaled_multipliers(*linear, *multipliers, *affine));
  std::vector<float> shifted = offsets->to_vector<float>();
  for (size_t c = 0; c < shifted.size(); ++c) shifted[c] = shifted[c] * affine->scales[c] + affine->shifts[c];
  inputs[linear->offsets()] = r.add_constant(Tensor::list(shifted));
  return linear->rebuild(r, inputs, clamp->then(affine->clamp));
}

// Folds a scale of a convolution's input into its weights, and a shift too if there is no padding.
Rewrite fold_affine_into_reader(Rewriter& r, const Node& node) {
  // Terms that now cancel inside the sum lose precision in proportion to their size.
  constexpr double kLargestTerms = 64;
  constexpr float kLargestMean = 4;  // a model that subtracts more expects inputs that are that large
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv) return kNoMatch;
  ValueIds inputs = node.inputs;
  const Tensor *given = r.constant(inputs[ops::Conv::kWeights]), *bias = r.constant(inputs[ops::Conv::kBias]);
  if (!given || !bias) return kNoMatch;
  const int64_t axis = conv->geometry.channel_axis(r.result(), given->type());
  const std::optional<Affine> affine = Affine::of(r, r.private_producer(inputs[0]), axis);
  if (!affine || !affine->clamp.is_open()) return kNoMatch;
  if (affine->has_shifts() && (conv->geometry.window.is_padded() || conv->in_halves)) return kNoMatch;

  const auto is_modest = [](float shift, float scale) {
    return std::abs(shift) <= kLargestMean * std::abs(scale);
  };
  if (!std::equal(affine->shifts.begin(), affine->shifts.end(), affine->scales.begin(), is_modest))
    return kNoMatch;

  Tensor weights = widened_copy(*given);
  std::vector<double> sums = bias->to_vector<double>(), magnitudes(sums.size());
  for_each_channel(weights, conv->geometry.groups,
                   [&](int64_t channel, int64_t output, std::span<float> run) {
                     for (float& weight : run) {
                       const double term = double{weight} * affine->shifts[channel];
                       sums[output] += term;
                       magnitudes[output] += std::abs(term);
                       weight *= affine->scales[channel];
                     }
                   });
  if (!std::ranges::all_of(magnitudes, [](double terms) { return terms <= kLargestTerms; })) return kNoMatch;
  inputs[ops::Conv::kInput] = affine->x;
  if (affine->has_scales()) inputs[ops::Conv::kWeights] = r.add_constant(weights);
  inputs[ops::Conv::kBias] = r.add_constant(Tensor::list(sums).converted(DType::kFloat32));
  return r.add(*conv, inputs);
}

// A scale and a shift that could not be folded become one 1x1 depthwise convolution.
Rewrite affine_to_depthwise(Rewriter& r, const Node& node) {
  constexpr int64_t kAxis = 3, kMinChannels = 8;  // to fill a vector
  if (r.result().rank() != kAxis + 1 || r.result().shape[kAxis] < kMinChannels) return kNoMatch;
  const std::optional<Affine> second = Affine::of(r, &node, kAxis);
  const std::optional<Affine> first =
      second ? Affine::of(r, r.private_producer(second->x), kAxis) : std::nullopt;
  if (!first || !first->clamp.is_open() || first->has_shifts() || second->has_scales()) return kNoMatch;
  const int64_t channels = r.result().shape[kAxis];
  return r.add(ops::Conv{{.groups = channels, .layout = ops::Layout::kChannelsLast}, second->clamp},
               {first->x, r.add_constant(Tensor::of({channels, 1, 1, 1}, first->scales)),
                r.add_constant(Tensor::list(second->shifts))});
}

// Fuses Relu and Clip into the preceding operator.
Rewrite fuse_clamp(Rewriter& r, const Node& node) {
  const auto* unary = node.op.as<ops::Unary>();
  if (!unary || unary->kind != ops::UnaryKind::kClamp) return kNoMatch;
  const ops::Clamp clamp{unary->alpha, unary->beta};
  const Node* producer = r.private_producer(node.inputs[0]);
  if (const Match<ops::Binary> binary(producer); binary) {
    return r.add(ops::Binary{binary->kind, binary->clamp.then(clamp)}, producer->inputs, producer);
  }
  const std::optional<Linear> linear = Linear::of(r, producer);
  return linear && linear->can_clamp() ? linear->rebuild(r, producer->inputs, linear->clamp.then(clamp))
                                       : kNoMatch;
}

// The convolution moves to the addition's place, where the other term is sure to be ready.
Rewrite fuse_residual(Rewriter& r, const Node& node) {
  const auto* add = node.op.as<ops::Binary>();
  if (!add || add->kind != BinaryKind::kAdd || r.type(node.inputs[0]) != r.type(node.inputs[1]))
    return kNoMatch;
  for (const size_t side : {0, 1}) {
    const std::optional<Linear> conv = Linear::of(r, r.private_producer(node.inputs[side]));
    if (!conv || !conv->clamp.is_open() || conv->has_residual()) continue;
    if (!conv->node->op.is<ops::Conv>() && !conv->node->op.is<ops::QuantizedConv>()) continue;
    ValueIds inputs = conv->node->inputs;
    inputs.push_back(node.inputs[1 - side]);
    return conv->rebuild(r, inputs, add->clamp);
  }
  return kNoMatch;
}

ops::Clamp bounds_of(const Rewriter& r, ValueId value) {
  const Node* producer = r.graph().producer(value);
  if (r.type(value).dtype == DType::kUint8) return {0, 255};
  if (const std::optional<Linear> linear = Linear::of(r, producer)) return linear->clamp;
  if (const std::optional<ScalarMap> map = ScalarMap::of(r, producer)) return map->clamp;
  const Match<ops::Binary> binary(producer);
  return binary ? binary->clamp : ops::Clamp{};
}

}  // namespace edgewise::rules
