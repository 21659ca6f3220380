#include <limits>

#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {

Written write(OnnxWriter& w, const ops::Reshape& op) {
  Shape shape = op.shape;
  if (w.result().elements() == 0) {
    w.need_opset(14);
    return w.add("Reshape", {w.input(), w.list(shape)}, {{"allowzero", int64_t{1}}});
  }
  if (w.dynamic_batch() && !shape.empty()) shape[0] = -1;
  return w.add("Reshape", {w.input(), w.list(shape)});
}

Written write(OnnxWriter& w, const ops::Transpose& op) {
  return w.add("Transpose", {w.input()}, {{"perm", op.order}});
}

// Whole axes are not listed, so that a dynamic batch stays dynamic.
Written write(OnnxWriter& w, const ops::Slice& op) {
  Shape starts, ends, axes, steps;
  for (int64_t axis = 0; axis < w.type().rank(); ++axis) {
    if (op.shape[axis] == w.type().shape[axis] && op.steps[axis] > 0) continue;
    const int64_t end = op.starts[axis] + op.shape[axis] * op.steps[axis];
    starts.push_back(op.starts[axis]);
    ends.push_back(end < 0 ? -std::numeric_limits<int64_t>::max() : end);
    axes.push_back(axis);
    steps.push_back(op.steps[axis]);
  }
  if (axes.empty()) return w.add("Identity", {w.input()});
  return w.add("Slice", {w.input(), w.list(starts), w.list(ends), w.list(axes), w.list(steps)});
}

Written write(OnnxWriter& w, const ops::Expand& op) {
  Shape shape = op.shape;
  if (w.dynamic_batch() && w.type().rank() == w.result().rank() && !shape.empty() &&
      shape[0] == w.type().shape[0])
    shape[0] = 1;
  return w.add("Expand", {w.input(), w.list(shape)});
}

Written write(OnnxWriter& w, const ops::Concat& op) {
  Names inputs;
  for (size_t i = 0; i < w.node().inputs.size(); ++i) inputs.push_back(w.input(i));
  return w.add("Concat", inputs, {{"axis", op.axis}});
}

Written write(OnnxWriter& w, const ops::Pad& op) {
  if (op.mode == ops::PadMode::kWrap) w.need_opset(19);
  Shape pads = op.before;
  pads.insert(pads.end(), op.after.begin(), op.after.end());
  return w.add("Pad", {w.input(0), w.list(pads), w.input(1)}, {{"mode", std::string(name_of(op.mode))}});
}

Written write(OnnxWriter& w, const ops::Gather& op) {
  return w.add("Gather", {w.input(0), w.input(1)}, {{"axis", op.axis}});
}

Written write(OnnxWriter& w, const ops::GatherAt& op) {
  const bool by_tuples = op.indexing.by_tuples;
  return w.add(by_tuples ? "GatherND" : "GatherElements", {w.input(0), w.input(1)},
               {{by_tuples ? "batch_dims" : "axis", op.indexing.axis}});
}

Written write(OnnxWriter& w, const ops::ScatterAt& op) {
  NodeAttributes attributes;
  if (!op.indexing.by_tuples) attributes.emplace_back("axis", op.indexing.axis);
  if (op.update != ops::Update::kReplace) {
    w.need_opset(op.update <= ops::Update::kMul ? 16 : 18);
    attributes.emplace_back("reduction", word_of(op.update));
  }
  return w.add(op.indexing.by_tuples ? "ScatterND" : "ScatterElements", {w.input(0), w.input(1), w.input(2)},
               attributes);
}

// ArgMax is the more widely supported. Its values are dropped from the file where nothing reads them.
Result<Names> write(OnnxWriter& w, const ops::TopK& op) {
  if (op.count != 1)
    return w.add("TopK", {w.input(), w.list({op.count})},
                 {{"axis", op.axis}, {"largest", int64_t{op.largest}}}, 2);
  const Name positions = w.add(op.largest ? "ArgMax" : "ArgMin", {w.input()},
                               {{"axis", op.axis}, {"select_last_index", int64_t{op.prefer_last}}});
  return Names{w.add("GatherElements", {w.input(), positions}, {{"axis", op.axis}}), positions};
}

Written write(OnnxWriter& w, const ops::Cumulate& op) {
  if (w.type().dtype == DType::kFloat16) w.need_opset(14);
  if (op.product) w.need_opset(26);
  return w.add(op.product ? "CumProd" : "CumSum", {w.input(), w.constant(Tensor::scalar(op.axis))},
               {{"exclusive", int64_t{op.exclusive}}, {"reverse", int64_t{op.reverse}}});
}

}  // namespace edgewise::formats
