// The steps that compute or move each element by itself. All are one kernel, with another expression.
#include "engine/opencl/steps/step.h"
#include "engine/opencl/steps/strides.h"
#include "engine/runtime/views.h"

namespace edgewise::opencl {
namespace {

struct Formula {
  std::string expression;         // of a, b, c and k
  std::vector<Operand> operands;  // they broadcast to the result
  Operand result;
  std::vector<float> constants;
  std::optional<Operand> table;  // in place of a second operand

  runtime::Walk<4> walk() const {
    std::array<Shape, 4> strides;
    strides.fill(result.strides);
    for (size_t i = 0; i < operands.size(); ++i)
      strides[i] = runtime::broadcast_strides(operands[i].shape, operands[i].strides, result.shape.size());
    return {result.shape, strides};
  }

  // The longest axis along which some tensor is dense makes the lines. A short innermost one, as in a picture
  // with three channels, would leave most lanes idle.
  std::vector<runtime::Walk<4>::Axis> axes() const {
    std::vector<runtime::Walk<4>::Axis> all = walk().axes();
    if (all.back().size >= 4) return all;
    const auto worth = [](const auto& axis) {
      return std::ranges::count(axis.strides, 1) > 0 ? axis.size : 0;
    };
    std::swap(all.back(), *std::ranges::max_element(all, {}, worth));
    return all;
  }

  Launch launch(int64_t width) const {
    const auto all = axes();
    const auto& line = all.back();
    const int64_t lines = result.elements() / line.size;
    Launch launch("elementwise", width, {divide_up(line.size, width), lines});
    launch.define("EXPRESSION", expression).define("OPERANDS", std::ssize(operands));
    launch.tensor("first", operands[0])
        .tensor("second", table.value_or(operands[std::min<size_t>(1, operands.size() - 1)]))
        .tensor("third", operands.back())
        .tensor("y", result);
    add_axes(launch, std::span(all).first(all.size() - 1));
    std::vector<float> k = constants;
    k.resize(8);
    return launch.int_vector({line.strides.begin(), line.strides.end()})
        .ints({lines, line.size})
        .float_vector(k);
  }

  Ways ways(const Step& step) const {
    return step.for_each_width(axes().back().size, [&](int64_t width) { return std::vector{launch(width)}; });
  }
};

Ways computing(const Step& step, std::string expression, std::vector<float> constants = {}) {
  return Formula{std::move(expression), step.inputs, step.output, std::move(constants)}.ways(step);
}

Ways copying(const Step& step, const Operand& from, const Operand& to) {
  return Formula{"a", {from}, to}.ways(step);
}

}  // namespace

Launch copy_launch(const Operand& from, const Operand& to, int64_t width) {
  return Formula{"a", {from}, to}.launch(width);
}

Ways ways_of(const ops::Unary& op, const Step& step) {
  return computing(step, fmt::format("unary_{}(a, k.s01)", name_of(op.kind)), {op.alpha, op.beta});
}

Ways ways_of(const ops::Binary& op, const Step& step) {
  return computing(step, fmt::format("bounded(binary_{}(a, b), k.s01)", name_of(op.kind)),
                   {op.clamp.low, op.clamp.high});
}

Ways ways_of(const ops::Select& /*op*/, const Step& step) { return computing(step, "(a != 0.0f ? b : c)"); }

Ways ways_of(const ops::Cast& op, const Step& step) {
  return computing(step, op.to == DType::kBool ? "truth(a != 0.0f)" : "a");
}

Ways ways_of(const ops::Quantize& /*op*/, const Step& step) { return computing(step, "rint(a / b) + c"); }

Ways ways_of(const ops::Dequantize& /*op*/, const Step& step) { return computing(step, "(a - c) * b"); }

Ways ways_of(const ops::QuantizedAdd& op, const Step& step) {
  return computing(step, "add_levels(a, b, k)", constants_of(op));
}

Ways ways_of(const ops::QuantizedMul& op, const Step& step) {
  std::vector<float> constants = constants_of(op.rounding);
  constants.insert(constants.begin(),
                   {static_cast<float>(op.a_zero), static_cast<float>(op.b_zero), op.scale, 0});
  return computing(step, "multiply_levels(a, b, k)", constants);
}

Ways ways_of(const ops::Lookup& /*op*/, const Step& step) {
  return Formula{"looked_up(PASS(second), a)", {step.inputs[0]}, step.output, {}, step.inputs[1]}.ways(step);
}

Ways ways_of(const ops::Expand& /*op*/, const Step& step) {
  return copying(step, step.inputs[0], step.output);
}

Ways ways_of(const ops::Transpose& op, const Step& step) {
  Operand from = step.inputs[0];
  from.shape = step.output.shape;
  from.strides = ops::permuted(from.strides, op.order);
  return copying(step, from, step.output);
}

Ways ways_of(const ops::Slice& op, const Step& step) {
  Operand from = step.inputs[0];
  from.shape = op.shape;
  for (size_t axis = 0; axis < op.shape.size(); ++axis) {
    from.offset += op.starts[axis] * from.strides[axis];
    if (op.shape[axis] > 1) from.strides[axis] *= op.steps[axis];
  }
  return copying(step, from, step.output);
}

// Where neither side's strides can show the other's shape, the elements go by way of a dense copy.
Ways ways_of(const ops::Reshape& /*op*/, const Step& step) {
  const Operand &from = step.inputs[0], &to = step.output;
  const auto seen_as = [](Operand operand, const Shape& shape) -> std::optional<Operand> {
    const std::optional<Shape> strides = runtime::reshaped_strides(operand.shape, operand.strides, shape);
    if (!strides) return std::nullopt;
    operand.shape = shape;
    operand.strides = *strides;
    return operand;
  };
  if (const std::optional<Operand> same = seen_as(to, from.shape)) return copying(step, from, *same);
  if (const std::optional<Operand> same = seen_as(from, to.shape)) return copying(step, *same, to);
  const Operand between = Operand::dense({from.storage, from.shape});
  return step.for_each_width(to.shape.back(), [&](int64_t width) {
    return std::vector{copy_launch(from, between, width),
                       copy_launch(*seen_as(between, to.shape), to, width)};
  });
}

Ways ways_of(const ops::Concat& op, const Step& step) {
  return step.for_each_width(step.output.elements(), [&](int64_t width) {
    std::vector<Launch> launches;
    Operand to = step.output;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      to.shape = step.inputs[i].shape;
      if (!step.in_place[i]) launches.push_back(copy_launch(step.inputs[i], to, width));
      to.offset += to.shape[op.axis] * to.strides[op.axis];
    }
    return launches;
  });
}

}  // namespace edgewise::opencl
