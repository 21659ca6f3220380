// Element-wise and data movement steps. All use elementwise.cl, each with its own expression.
#include "engine/opencl/steps/step.h"
#include "engine/opencl/steps/strides.h"
#include "engine/runtime/views.h"

namespace edgewise::opencl {
namespace {

struct Formula {
  std::string expression;         // of a, b, c and k
  std::vector<Operand> operands;  // broadcast to the result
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

  // Lines run along the longest axis on which some tensor is dense. A short innermost axis, as in an image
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

  Candidates candidates(const Step& step) const {
    return step.for_each_width(axes().back().size, [&](int64_t width) { return std::vector{launch(width)}; });
  }
};

Candidates computing(const Step& step, std::string expression, std::vector<float> constants = {}) {
  return Formula{std::move(expression), step.inputs, step.output, std::move(constants)}.candidates(step);
}

Candidates copying(const Step& step, const Operand& from, const Operand& to) {
  return Formula{"a", {from}, to}.candidates(step);
}

}  // namespace

Launch elementwise_launch(std::string expression, std::vector<Operand> operands, const Operand& result,
                          int64_t width) {
  return Formula{std::move(expression), std::move(operands), result}.launch(width);
}

Launch copy_launch(const Operand& from, const Operand& to, int64_t width) {
  return elementwise_launch("a", {from}, to, width);
}

Launch fake_quantize_launch(const Operand& from, const Operand& to, float scale, const ops::Clamp& bounds,
                            int64_t width) {
  return Formula{
      "rounded(a * k.s4, k.lo) * k.s5", {from}, to, {bounds.low, bounds.high, 0, 0, 1 / scale, scale}}
      .launch(width);
}

Candidates lower(const ops::Unary& op, const Step& step) {
  return computing(step, fmt::format("unary_{}(a, k.s01)", name_of(op.kind)), {op.alpha, op.beta});
}

Candidates lower(const ops::Binary& op, const Step& step) {
  return computing(step, fmt::format("bounded(binary_{}(a, b), k.s01)", name_of(op.kind)),
                   {op.clamp.low, op.clamp.high});
}

Candidates lower(const ops::Select& /*op*/, const Step& step) {
  return computing(step, "(a != 0.0f ? b : c)");
}

Candidates lower(const ops::Cast& op, const Step& step) {
  return computing(step, op.to == DType::kBool ? "from_mask(a != 0.0f)" : "a");
}

Candidates lower(const ops::Quantize& /*op*/, const Step& step) { return computing(step, "rint(a / b) + c"); }

Candidates lower(const ops::Dequantize& /*op*/, const Step& step) { return computing(step, "(a - c) * b"); }

Candidates lower(const ops::QuantizedAdd& op, const Step& step) {
  return computing(step, "quantized_add(a, b, k)", constants_of(op));
}

Candidates lower(const ops::QuantizedMul& op, const Step& step) {
  std::vector<float> constants = constants_of(op.rounding);
  constants.insert(constants.begin(),
                   {static_cast<float>(op.a_zero), static_cast<float>(op.b_zero), op.scale, 0});
  return computing(step, "quantized_mul(a, b, k)", constants);
}

Candidates lower(const ops::Lookup& /*op*/, const Step& step) {
  return Formula{"looked_up(PASS(second), a)", {step.inputs[0]}, step.output, {}, step.inputs[1]}.candidates(
      step);
}

Candidates lower(const ops::Expand& /*op*/, const Step& step) {
  return copying(step, step.inputs[0], step.output);
}

Candidates lower(const ops::Transpose& op, const Step& step) {
  Operand from = step.inputs[0];
  from.shape = step.output.shape;
  from.strides = ops::permuted(from.strides, op.order);
  return copying(step, from, step.output);
}

Candidates lower(const ops::Slice& op, const Step& step) {
  Operand from = step.inputs[0];
  from.shape = op.shape;
  from.offset += op.view(from.strides);
  return copying(step, from, step.output);
}

// If neither side's strides can express the other's shape, the elements pass through a dense copy.
Candidates lower(const ops::Reshape& /*op*/, const Step& step) {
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

Candidates lower(const ops::Concat& op, const Step& step) {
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
