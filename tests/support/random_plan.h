#pragma once

#include <numeric>

#include "engine/ops/all.h"
#include "engine/runtime/session.h"
#include "support/guarded.h"
#include "support/results.h"

namespace edgewise::testing {

// Integers, whose float sums are exact in any order.
inline Tensor random_tensor(Dice& dice, DType dtype, const Shape& shape, int64_t low, int64_t high) {
  std::vector<int32_t> values(product(shape));
  for (int32_t& value : values) value = static_cast<int32_t>(dice.between(low, high));
  return Tensor::of(shape, values).converted(dtype);
}

// Builds a plan with one input, and works out each tensor's value as it goes.
struct PlanBuilder {
  Plan plan;
  std::vector<Tensor> values;

  explicit PlanBuilder(const Tensor& input)
      : plan{.tensors = {{input.type()}}, .inputs = {{"x", 0}}}, values{input} {}

  TensorId constant(const Tensor& value) {
    plan.tensors.push_back({value.type(), value});
    values.push_back(value);
    return values.size() - 1;
  }
  TensorId add(const Op& op, const std::vector<TensorId>& inputs) {
    std::vector<Tensor> operands;
    operands.reserve(inputs.size());
    for (const TensorId id : inputs) operands.push_back(values[id]);
    Plan::Step& step = plan.steps.emplace_back(Plan::Step{"", op, inputs});
    for (const Tensor& result : must(evaluate(op, operands))) {
      step.outputs.push_back(values.size());
      plan.tensors.push_back({values.emplace_back(result).type()});
    }
    return step.outputs[0];
  }
  Shape shape(TensorId id) const { return values[id].shape(); }
};

// Steps that move elements, among steps that take strides and steps that do not. All results are exact.
class RandomPlan : public PlanBuilder {
 public:
  RandomPlan(Dice& dice, bool is_quantized)
      : PlanBuilder(random_tensor(
            dice, is_quantized ? DType::kUint8 : DType::kFloat32,
            {dice.between(1, 2), dice.between(1, 4), dice.between(1, 4), 4 * dice.between(1, 6)}, 0, 9)),
        dice_(dice),
        is_quantized_(is_quantized) {
    std::vector<TensorId> made = {compute(0)};
    while (made.size() < 12) {
      const TensorId x = made[std::max<int64_t>(std::ssize(made) - dice.between(1, 3), 0)];
      made.push_back(dice.coin() && values[x].elements() < 2000 ? move(x) : compute(x));
      if (made.size() == 12 || dice.between(0, 4) == 0) plan.outputs.push_back({"y", made.back()});
    }
  }

 private:
  TensorId move(TensorId x) {
    Shape s = shape(x);
    const int64_t axis = dice_.coin() ? 3 : dice_.between(0, 3), other = dice_.between(0, 2);
    switch (dice_.between(0, 4)) {
      case 0: {
        ops::Slice slice = ops::Slice::along(s, axis, dice_.between(0, s[axis] / 2), divide_up(s[axis], 2));
        if (dice_.between(0, 3) == 0) slice.starts[other] += slice.shape[other] - 1, slice.steps[other] = -1;
        return add(slice, {x});
      }
      case 1: {
        Axes order = ops::identity_order(4);
        std::swap(order[axis], order[other]);
        return add(ops::Transpose{order}, {x});
      }
      case 2: {
        const int64_t factor = std::gcd(s[axis], dice_.coin() ? 2 : s[axis]);
        s[axis] /= factor, s[other] *= factor;
        return add(ops::Reshape{s}, {x});
      }
      case 3: return add(ops::Concat{axis}, {x, dice_.coin() ? x : keep_shape(x), keep_shape(x)});
      default: {
        const ops::Reshape columns{{s[0] * s[1], s[2], s[3], 1}};
        const TensorId turns = add(ops::Concat{3}, {add(columns, {x}), add(columns, {keep_shape(x)})});
        return add(ops::Reshape{{s[0], s[1], s[2], 2 * s[3]}}, {turns});
      }
    }
  }

  TensorId keep_shape(TensorId x) {
    const Shape s = shape(x);
    const ops::WindowAxis three{3, 1, 1, 1, 1};
    const auto operand = [&] {
      return constant(random_tensor(dice_, values[x].dtype(), dice_.coin() ? Shape{s[3]} : s, 0, 9));
    };
    switch (dice_.between(0, 3)) {
      case 0: return add(ops::Pool{ops::PoolKind::kMax, {{three, three}, ops::Layout::kChannelsLast}}, {x});
      case 1: return add(ops::Cast{values[x].dtype()}, {x});
      case 2:
        return is_quantized_ ? add(ops::QuantizedMul{3, 1, 0.5f}, {x, operand()})
                             : add(ops::Binary{ops::BinaryKind::kSub}, {operand(), x});
      default:
        return is_quantized_
                   ? add(ops::Lookup{}, {x, constant(random_tensor(dice_, DType::kUint8, {256}, 0, 20))})
                   : add(ops::Unary{ops::UnaryKind::kNeg}, {x});
    }
  }

  TensorId compute(TensorId x) {
    if (dice_.coin()) return keep_shape(x);
    const int64_t channels = shape(x)[3], groups = dice_.coin() ? 1 : channels, size = dice_.between(1, 2);
    const ops::WindowAxis slide{size, 1, 1, size - 1, 0};
    const ops::ConvGeometry geometry{{slide, slide}, groups, ops::Layout::kChannelsLast};
    const auto weights = [&](DType dtype, const Shape& s) {
      return constant(random_tensor(dice_, dtype, s, -1, 1));
    };
    std::vector<TensorId> inputs = {
        x, weights(is_quantized_ ? DType::kInt8 : DType::kFloat32, {channels, channels / groups, size, size}),
        weights(DType::kFloat32, {channels})};
    if (is_quantized_) inputs.push_back(weights(DType::kFloat32, {channels}));
    if (dice_.coin()) inputs.push_back(x);
    return is_quantized_ ? add(ops::QuantizedConv{geometry, 5}, inputs)
                         : add(ops::Conv{geometry, {-50, 50}}, inputs);
  }

  Dice& dice_;
  bool is_quantized_;
};

}  // namespace edgewise::testing
