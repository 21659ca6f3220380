#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {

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
