// Rules that move work into the step that produces a value, which saves a trip through memory.
#include <algorithm>
#include <cmath>

#include "graph/rules/rules.h"
#include "ops/all.h"

namespace edgewise::rules {
namespace {

using ops::BinaryKind;

// A convolution with a float32 result, float or quantized. Both compute clamp(sums * gains + offsets), where
// the gains of the float one are its weights.
struct Linear {
  const Node* node;
  ops::ConvGeometry geometry;
  ops::Clamp clamp;
  size_t gains, offsets;  // which inputs they are

  static std::optional<Linear> of(const Node* node) {
    if (const Match<ops::Conv> conv(node); conv) {
      return Linear{node, conv->geometry, conv->clamp, ops::Conv::kWeights, ops::Conv::kBias};
    }
    const Match<ops::QuantizedConv> conv(node);
    if (!conv || conv->output != DType::kFloat32) return std::nullopt;
    return Linear{node, conv->geometry, conv->rounding.clamp, ops::QuantizedConv::kScales,
                  ops::QuantizedConv::kOffsets};
  }

  bool has_residual() const { return node->inputs.size() > offsets + 1; }

  Rewrite rebuild(Rewriter& r, const ValueIds& inputs, const ops::Clamp& bounds) const {
    if (node->op.is<ops::Conv>()) return r.add(ops::Conv{geometry, bounds}, inputs, node);
    ops::QuantizedConv conv = *node->op.as<ops::QuantizedConv>();
    conv.rounding.clamp = bounds;
    return r.add(conv, inputs, node);
  }
};

// x * scales + shifts, for each channel.
struct Affine {
  std::vector<float> scales, shifts;

  static std::optional<Affine> of(BinaryKind kind, std::vector<float> operand, bool x_is_first) {
    Affine affine{std::vector<float>(operand.size(), 1), std::vector<float>(operand.size(), 0)};
    for (size_t c = 0; c < operand.size(); ++c) {
      if (kind == BinaryKind::kAdd || kind == BinaryKind::kSub) {
        const bool subtracts = kind == BinaryKind::kSub;
        affine.scales[c] = subtracts && !x_is_first ? -1 : 1;
        affine.shifts[c] = subtracts && x_is_first ? -operand[c] : operand[c];
      } else if (kind == BinaryKind::kMul || (kind == BinaryKind::kDiv && x_is_first)) {
        affine.scales[c] = kind == BinaryKind::kMul ? operand[c] : 1 / operand[c];
      } else {
        return std::nullopt;
      }
      if (!std::isfinite(affine.scales[c]) || !std::isfinite(affine.shifts[c])) return std::nullopt;
    }
    return affine;
  }

  bool only_shifts() const {
    return std::all_of(scales.begin(), scales.end(), [](float scale) { return scale == 1; });
  }

  // The clamp that does after this map what `clamp` does before it. There is one only if all channels agree.
  std::optional<ops::Clamp> moved(const ops::Clamp& clamp) const {
    if (clamp.is_open()) return clamp;
    const auto is_uniform = [](const std::vector<float>& v) {
      return std::equal(v.begin() + 1, v.end(), v.begin());
    };
    if (!is_uniform(scales) || !is_uniform(shifts) || scales[0] == 0 || !(clamp.low <= clamp.high))
      return std::nullopt;
    const float a = clamp.low * scales[0] + shifts[0], b = clamp.high * scales[0] + shifts[0];
    return ops::Clamp{std::min(a, b), std::max(a, b)};
  }

  // `tensor` has a channel on its first axis.
  Tensor apply(const Tensor& tensor, bool with_shifts) const {
    Tensor result({DType::kFloat32, tensor.shape()});
    const std::span<float> values = result.values<float>();
    convert(tensor.bytes().data(), tensor.dtype(), values.data(), DType::kFloat32, tensor.elements());
    const size_t length = values.size() / scales.size();
    for (size_t c = 0; c < scales.size(); ++c) {
      for (float& value : values.subspan(c * length, length))
        value = value * scales[c] + (with_shifts ? shifts[c] : 0);
    }
    return result;
  }
};

// The window that reads the unpadded input, where `pad` adds rows and columns alone.
std::optional<ops::Window> absorb_padding(ops::ConvGeometry geometry, const ops::Pad& pad) {
  const size_t rows = geometry.layout == ops::Layout::kChannelsLast ? 1 : 2;
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    if (axis == rows || axis == rows + 1) {
      ops::Slide& slide = axis == rows ? geometry.window.rows : geometry.window.columns;
      slide.pad_before += pad.before[axis];
      slide.pad_after += pad.after[axis];
      if (!slide.check().ok()) return std::nullopt;
    } else if (pad.before[axis] > 0 || pad.after[axis] > 0) {
      return std::nullopt;
    }
  }
  return geometry.window;
}

template <class Convolution>
Rewrite fold_pad(Rewriter& r, const Node& node, Convolution conv, float zero) {
  const auto pad = r.producer<ops::Pad>(node.inputs[0]);
  if (!pad || pad->mode != ops::PadMode::kConstant || r.type(node.inputs[1]).rank() != 4) return kNoMatch;
  const Tensor* fill = r.constant(pad.input(1));
  const std::optional<ops::Window> window = absorb_padding(conv.geometry, *pad.op);
  if (!fill || fill->to_vector<float>()[0] != zero || !window || r.type(pad.input()).elements() == 0)
    return kNoMatch;
  conv.geometry.window = *window;
  ValueIds inputs = node.inputs;
  inputs[0] = pad.input();
  return r.add(conv, inputs);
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

// A constant scale or shift of a convolution's channels goes into its weights and bias. This is what folds
// BatchNormalization, which the importer writes as a product and a sum.
Rewrite fold_affine_into_conv(Rewriter& r, const Node& node) {
  const auto* binary = node.op.as<ops::Binary>();
  if (!binary || r.result().dtype != DType::kFloat32) return kNoMatch;
  const size_t side = r.constant(node.inputs[0]) ? 1 : 0;
  const std::optional<Linear> conv = Linear::of(r.private_producer(node.inputs[side]));
  if (!conv || conv->has_residual() || r.type(node.inputs[side]) != r.result()) return kNoMatch;

  ValueIds inputs = conv->node->inputs;
  const int64_t axis = conv->geometry.channel_axis(r.result(), r.type(inputs[1]));
  const auto operand = per_channel(r.constant(node.inputs[1 - side]), r.result().shape, axis);
  const std::optional<Affine> affine = operand ? Affine::of(binary->kind, *operand, side == 0) : std::nullopt;
  const std::optional<ops::Clamp> clamp = affine ? affine->moved(conv->clamp) : std::nullopt;
  const Tensor *gains = r.constant(inputs[conv->gains]), *offsets = r.constant(inputs[conv->offsets]);
  if (!clamp || !offsets || (!gains && !affine->only_shifts())) return kNoMatch;

  if (!affine->only_shifts()) inputs[conv->gains] = r.add_constant(affine->apply(*gains, false));
  inputs[conv->offsets] = r.add_constant(affine->apply(*offsets, true));
  return conv->rebuild(r, inputs, clamp->then(binary->clamp));
}

Rewrite fold_pad_into_conv(Rewriter& r, const Node& node) {
  if (const auto* conv = node.op.as<ops::Conv>()) return fold_pad(r, node, *conv, 0);
  const auto* conv = node.op.as<ops::QuantizedConv>();
  return conv ? fold_pad(r, node, *conv, static_cast<float>(conv->input_zero)) : kNoMatch;
}

// Relu and Clip become the bounds of the convolution or the arithmetic before them.
Rewrite fuse_clamp(Rewriter& r, const Node& node) {
  const auto* unary = node.op.as<ops::Unary>();
  if (!unary || unary->kind != ops::UnaryKind::kClamp) return kNoMatch;
  const ops::Clamp clamp{unary->alpha, unary->beta};
  const Node* producer = r.private_producer(node.inputs[0]);
  if (const Match<ops::Binary> binary(producer); binary) {
    return r.add(ops::Binary{binary->kind, binary->clamp.then(clamp)}, producer->inputs, producer);
  }
  const std::optional<Linear> conv = Linear::of(producer);
  return conv ? conv->rebuild(r, producer->inputs, conv->clamp.then(clamp)) : kNoMatch;
}

// The convolution moves to the addition's place, where the other term is sure to be ready.
Rewrite fuse_residual(Rewriter& r, const Node& node) {
  const auto* add = node.op.as<ops::Binary>();
  if (!add || add->kind != BinaryKind::kAdd || r.type(node.inputs[0]) != r.type(node.inputs[1]))
    return kNoMatch;
  for (const size_t side : {0, 1}) {
    const auto conv = r.private_producer<ops::Conv>(node.inputs[side]);
    if (!conv || !conv->clamp.is_open() || conv.node->inputs.size() > ops::Conv::kResidual) continue;
    ValueIds inputs = conv.node->inputs;
    inputs.push_back(node.inputs[1 - side]);
    return r.add(ops::Conv{conv->geometry, add->clamp}, inputs, conv.node);
  }
  return kNoMatch;
}

// A mean over rows and columns is a pooling, which has vector and integer kernels.
Rewrite mean_to_pool(Rewriter& r, const Node& node) {
  const auto* mean = node.op.as<ops::Reduce>();
  const TensorType& input = r.type(node.inputs[0]);
  if (!mean || mean->kind != ops::ReduceKind::kMean || input.dtype != DType::kFloat32 || input.rank() != 4)
    return kNoMatch;
  // The pooling kernel adds along each row and then down the rows, in float32, which is too coarse for longer
  // ones.
  constexpr int64_t kMostTerms = 1 << 11;
  const Shape& s = input.shape;
  if (r.result().shape != Shape{s[0], 1, 1, s[3]} || input.elements() == 0 || s[1] + s[2] > kMostTerms)
    return kNoMatch;
  return r.add(
      ops::Pool{ops::PoolKind::kAverage, {{{.size = s[1]}, {.size = s[2]}}, ops::Layout::kChannelsLast}},
      node.inputs);
}

}  // namespace edgewise::rules
