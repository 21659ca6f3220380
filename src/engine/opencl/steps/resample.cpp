// Resize, Pad and Gather: a table says where each position along an axis comes from. One pass per axis.
#include "engine/opencl/steps/step.h"
#include "engine/runtime/axis_taps.h"

namespace edgewise::opencl {
namespace {

struct AxisPass {
  int64_t axis;
  runtime::AxisTaps table;
};

runtime::AxisTaps picking(const Shape& sources) {
  runtime::AxisTaps table;
  for (const int64_t source : sources) {
    if (source >= 0) table.taps.push_back({source, 1});
    table.bounds.push_back(std::ssize(table.taps));
  }
  return table;
}

// [position, tap, 2], as resample.cl takes it.
Tensor even_table(const runtime::AxisTaps& table) {
  int64_t max_taps = 1;
  for (int64_t i = 0; i < table.positions(); ++i)
    max_taps = std::max<int64_t>(max_taps, std::ssize(table.of(i)));
  std::vector<float> entries(table.positions() * max_taps * 2, -1);
  for (int64_t i = 0; i < table.positions(); ++i) {
    for (float* entry = &entries[i * max_taps * 2]; const runtime::Tap& tap : table.of(i)) {
      *entry++ = static_cast<float>(tap.offset);
      *entry++ = tap.weight;
    }
  }
  return Tensor::of({table.positions(), max_taps, 2}, entries);
}

Candidates resampling(const Step& step, const std::vector<AxisPass>& passes, const Operand& fill) {
  if (passes.empty()) return lower(ops::Expand{}, step);
  const TensorType input{step.output.storage, step.inputs[0].shape};
  return step.for_each_width(input.extent(passes.back().axis + 1, input.rank()), [&](int64_t width) {
    std::vector<Launch> launches;
    Operand x = step.inputs[0];
    TensorType type = input;
    for (const AxisPass& pass : passes) {
      const int64_t outer = type.extent(0, pass.axis), inner = type.extent(pass.axis + 1, type.rank());
      const int64_t to = pass.table.positions(), from = std::exchange(type.shape[pass.axis], to);
      const Operand table = Operand::constant(even_table(pass.table));
      const Operand y = &pass == &passes.back() ? step.output : Operand::dense(type);
      launches.emplace_back("resample", width, Range{divide_up(inner, width), outer * to})
          .tensor("x", x)
          .tensor("table", table)
          .tensor("fill", fill)
          .tensor("y", y)
          .ints({outer, from, to, inner, table.shape[1]});
      x = y;
    }
    return launches;
  });
}

}  // namespace

Candidates lower(const ops::Resize& op, const Step& step) {
  const Shape& shape = step.inputs[0].shape;
  std::vector<AxisPass> passes;
  for (const int64_t axis : runtime::resize_order(op, shape))
    passes.push_back({axis, runtime::resize_taps(op, axis, shape[axis])});
  return resampling(step, passes, Operand::constant(Tensor::scalar(op.method.fill)));
}

Candidates lower(const ops::Pad& op, const Step& step) {
  const Shape& shape = step.inputs[0].shape;
  std::vector<AxisPass> passes;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    Shape sources(step.output.shape[axis]);
    if (std::ssize(sources) == shape[axis]) continue;
    for (int64_t i = 0; i < std::ssize(sources); ++i)
      sources[i] = runtime::pad_source(op.mode, i - op.before[axis], shape[axis]);
    passes.push_back({axis, picking(sources)});
  }
  return resampling(step, passes, step.inputs[1]);
}

Candidates lower(const ops::Gather& op, const Step& step) {
  Shape sources = step.constants[1]->to_vector<int64_t>();
  for (int64_t& source : sources) source += source < 0 ? step.inputs[0].shape[op.axis] : 0;
  return resampling(step, {{op.axis, picking(sources)}}, Operand::constant(Tensor::scalar(0.0f)));
}

}  // namespace edgewise::opencl
