// Fuses what follows an integer convolution into its ops::Epilogue: an activation, a residual on either side
// of it, and a scale for each channel.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

// Matches backward, from a value to the convolution that it comes from.
class EpilogueMatch {
 public:
  explicit EpilogueMatch(Rewriter& r) : r_(r), shape_(r.result().shape) {}

  // `node` is the last of the operators.
  bool match(const Node* node) {
    if (shape_.empty()) return false;
    found_.epilogue.multipliers.assign(shape_.back(), 1);
    while (const std::optional<ValueId> unscaled = take_scales(node, found_.epilogue.multipliers))
      node = r_.private_producer(*unscaled);
    if (take_residual(node)) return true;
    const Match<ops::Unary> unary(node);
    if (unary && ops::Epilogue::supports(unary->kind)) {
      found_.epilogue.activation = *unary.op;
      found_.has_activation = true;
      node = r_.private_producer(unary.input());
      if (take_residual(node)) return true;
    }
    return take_conv(node) || (!found_.has_activation && take_epilogue(node));
  }

  // `output` is the quantization of the result, if it has any.
  Rewrite fuse(const std::optional<PerTensorParams>& output) {
    ops::QuantizedConv conv = *found_.conv->op.as<ops::QuantizedConv>();
    conv.epilogue = found_.epilogue;
    conv.rounding = {.clamp = {}};
    if (output) {
      for (float& multiplier : conv.epilogue.multipliers) multiplier /= output->scale;
      conv.output = DType::kUint8;
      conv.rounding = output->rounding();
    }
    if (found_.is_rectified) conv.rounding.clamp = conv.rounding.clamp.then({.low = 0});
    if (!std::ranges::all_of(conv.epilogue.multipliers, [](float x) { return std::isnormal(x); }))
      return kNoMatch;
    ValueIds inputs = found_.conv->inputs;
    if (found_.residual != kNoValue) inputs.push_back(found_.residual);
    return r_.add(conv, inputs, found_.conv);
  }

 private:
  struct Found {
    ops::Epilogue epilogue;
    const Node* conv = nullptr;
    ValueId residual = kNoValue;
    bool has_activation = false, is_rectified = false;
  };

  // If `node` multiplies by positive constants along the channels, gathers them and gives its other input.
  std::optional<ValueId> take_scales(const Node* node, std::vector<float>& product) const {
    const Match<ops::Binary> mul(node);
    if (!mul || mul->kind != ops::BinaryKind::kMul || !mul->clamp.is_open()) return std::nullopt;
    const size_t side = r_.constant(mul.input(0)) ? 1 : 0;
    const auto factors = per_channel(r_.constant(mul.input(1 - side)), shape_, std::ssize(shape_) - 1);
    if (!factors || r_.type(mul.input(side)).shape != shape_ ||
        !std::ranges::all_of(*factors, [](float x) { return x > 0; }))
      return std::nullopt;
    std::ranges::transform(product, *factors, product.begin(), std::multiplies());
    return mul.input(side);
  }

  // Matches the sum of a dequantized tensor and of the convolution, which may have been activated.
  bool take_residual(const Node* node) {
    const Match<ops::Binary> add(node);
    if (!add || add->kind != ops::BinaryKind::kAdd) return false;
    for (const size_t side : {0, 1}) {
      const Found before = found_;
      if (take_residual_operand(add.input(1 - side)) && take_sum_operand(add.input(side), add->clamp))
        return true;
      found_ = before;
    }
    return false;
  }

  bool take_residual_operand(ValueId value) {
    found_.epilogue.residual_scales.assign(shape_.back(), 1);
    while (const std::optional<ValueId> unscaled =
               take_scales(r_.graph().producer(value), found_.epilogue.residual_scales))
      value = *unscaled;
    const std::optional<PerTensorParams> params = PerTensorParams::dequantizing(r_, value);
    if (!params || r_.type(value).shape != shape_) return false;
    for (float& scale : found_.epilogue.residual_scales) scale *= params->scale;
    found_.epilogue.residual_zero = params->zero_point;
    found_.residual = params->operand;
    return true;
  }

  bool take_sum_operand(ValueId value, const ops::Clamp& after_sum) {
    const Node* node = r_.private_producer(value);
    const bool was_activated = found_.has_activation;
    if (const Match<ops::Unary> unary(node);
        unary && !found_.has_activation && ops::Epilogue::supports(unary->kind)) {
      found_.epilogue.activation = *unary.op;
      found_.has_activation = true;
      node = r_.private_producer(unary.input());
    }
    if (!take_conv(node) || (was_activated && !after_sum.is_open())) return false;
    found_.epilogue.residual_last = found_.has_activation && !was_activated;
    // A Relu commutes with the multipliers, and so can wait for the rounding's clamp.
    found_.is_rectified = after_sum == ops::Clamp{.low = 0};
    return found_.is_rectified || take_clamp(after_sum);
  }

  bool take_conv(const Node* node) {
    const Match<ops::QuantizedConv> conv(node);
    if (!conv || conv->output != DType::kFloat32 || !conv->epilogue.empty() ||
        node->inputs.size() > ops::QuantizedConv::kResidual)
      return false;
    const TensorType& result = r_.type(node->outputs[0]);
    found_.conv = node;
    return result.shape == shape_ &&
           conv->geometry.channel_axis(result, r_.type(conv.input(1))) == result.rank() - 1 &&
           take_clamp(conv->rounding.clamp);
  }

  // More scales after an epilogue with a float output.
  bool take_epilogue(const Node* node) {
    const Match<ops::QuantizedConv> conv(node);
    if (!conv || conv->output != DType::kFloat32 || conv->epilogue.empty() ||
        !conv->rounding.clamp.is_open() || r_.type(node->outputs[0]).shape != shape_)
      return false;
    std::vector<float> multipliers = std::exchange(found_.epilogue, conv->epilogue).multipliers;
    std::ranges::transform(multipliers, conv->epilogue.multipliers, found_.epilogue.multipliers.begin(),
                           std::multiplies());
    found_.conv = node;
    return true;
  }

  // A clamp that an operator has absorbed takes the activation's place.
  bool take_clamp(const ops::Clamp& clamp) {
    if (clamp.is_open()) return true;
    if (found_.has_activation) return false;
    found_.epilogue.activation = ops::Unary::clamping(clamp);
    return found_.has_activation = true;
  }

  Rewriter& r_;
  Shape shape_;
  Found found_;
};

}  // namespace

Rewrite fuse_epilogue(Rewriter& r, const Node& node) {
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, &node, ops::Quantize::kName);
  if (!params) return kNoMatch;
  EpilogueMatch epilogue(r);
  return epilogue.match(r.private_producer(node.inputs[0])) ? epilogue.fuse(params) : kNoMatch;
}

// A result that stays in float, such as a gate, is then the same on every CPU too.
Rewrite fuse_float_epilogue(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Binary, ops::Unary>() || r.result().dtype != DType::kFloat32) return kNoMatch;
  EpilogueMatch epilogue(r);
  return epilogue.match(&node) ? epilogue.fuse(std::nullopt) : kNoMatch;
}

}  // namespace edgewise::rules
