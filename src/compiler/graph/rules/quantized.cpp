// QDQ propagation: moves Quantize up and Dequantize down, until only arithmetic stands between the two.
#include <algorithm>
#include <cmath>

#include "compiler/graph/rules/rules.h"
#include "compiler/graph/selection.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

// The 256 byte values in order, each XORed with `flipped`.
Tensor all_bytes(uint8_t flipped = 0) {
  std::vector<uint8_t> quantized(256);
  for (int q = 0; q < 256; ++q) quantized[q] = q ^ flipped;
  return Tensor::list(quantized);
}

bool has_constant_inputs(const Rewriter& r, const Node& node) {
  return std::ranges::all_of(node.inputs, [&](ValueId input) { return r.constant(input); });
}

// A Quantize or Dequantize with the same single scale and zero point as `model`, on an operand of any rank.
Rewrite add_like(Rewriter& r, const Node& model, ValueId operand) {
  const ValueId scale = r.add_constant(r.constant(model.inputs[1])->reshaped({}));
  const ValueId zero_point = r.add_constant(r.constant(model.inputs[2])->reshaped({}));
  return r.add(model.op, {operand, scale, zero_point}, &model);
}

// Constant weights may have per-channel scales, which have to move with them.
Rewrite move_quantized_weights(Rewriter& r, const Node& node, const Node& dequantize) {
  const Shape& from = r.type(dequantize.inputs[0]).shape;
  const Shape& to = r.result().shape;
  Shape scale = r.type(dequantize.inputs[1]).shape;
  scale.insert(scale.begin(), from.size() - scale.size(), 1);
  ops::Reshape reshape{scale};
  if (node.op.is<ops::Reshape>()) {
    const int64_t count = product(scale);
    if (count != 1 && (to.empty() || scale[0] != count || to[0] != count)) return kNoMatch;
    reshape.shape.assign(to.size(), 1);
    if (count != 1) reshape.shape[0] = count;
  }
  ValueIds inputs = {EW_TRY(r.add(node.op, {dequantize.inputs[0]}))};
  for (const size_t parameter : {1, 2}) {
    const ValueId value = EW_TRY(r.add(reshape, {dequantize.inputs[parameter]}));
    inputs.push_back(node.op.is<ops::Reshape>() ? value : EW_TRY(r.add(node.op, {value})));
  }
  return r.add(ops::Dequantize{}, inputs, &dequantize);
}

// Builds the 256-entry lookup table of an element-wise function of one uint8 tensor.
class TableBuilder {
 public:
  explicit TableBuilder(const Rewriter& r) : r_(r) {}
  ValueId source() const { return source_; }

  std::optional<Tensor> table_of(const Node& node) {
    if (--nodes_left_ < 0) return std::nullopt;
    std::vector<Tensor> operands;
    for (const ValueId input : node.inputs) {
      std::optional<Tensor> operand =
          operands.empty() && node.op.is<ops::Dequantize>() ? quantized_table(input) : table_of(input);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    return applied(node.op, operands);
  }

 private:
  static std::optional<Tensor> applied(const Op& op, const std::vector<Tensor>& operands) {
    const Result<Tensor> result = apply_op(op, operands);
    return result.ok() ? std::optional(*result) : std::nullopt;
  }

  std::optional<Tensor> quantized_table(ValueId value) {
    if (r_.constant(value)) return table_of(value);
    if (r_.type(value) != TensorType{DType::kUint8, r_.result().shape}) return std::nullopt;
    // Other tools quantize a gate before they multiply by it, which nests one table in another.
    if (const auto inner = r_.producer<ops::Lookup>(value); inner && r_.constant(inner.input(1)) &&
                                                            r_.type(inner.input()).dtype == DType::kUint8 &&
                                                            --nodes_left_ > 0) {
      const std::optional<Tensor> quantized = quantized_table(inner.input());
      return quantized ? applied(inner.node->op, {*quantized, *r_.constant(inner.input(1))}) : std::nullopt;
    }
    if (source_ == kNoValue) source_ = value;
    return source_ == value ? std::optional(all_bytes()) : std::nullopt;
  }

  std::optional<Tensor> table_of(ValueId value) {
    if (const Tensor* constant = r_.constant(value)) {
      return constant->elements() == 1 ? std::optional(constant->reshaped({})) : std::nullopt;
    }
    const Node* node = r_.graph().producer(value);
    if (!node || !(node->op.is<ops::Unary>() || node->op.is<ops::Binary>() || node->op.is<ops::Dequantize>()))
      return std::nullopt;
    return table_of(*node);
  }

  const Rewriter& r_;
  ValueId source_ = kNoValue;
  int nodes_left_ = 32;
};

}  // namespace

std::optional<PerTensorParams> PerTensorParams::of(const Rewriter& r, const Node* node,
                                                   std::string_view op_name) {
  if (!node || node->op.name() != op_name) return std::nullopt;
  const Tensor *scale = r.constant(node->inputs[1]), *zero_point = r.constant(node->inputs[2]);
  if (!scale || !zero_point || scale->elements() != 1 || zero_point->dtype() != DType::kUint8)
    return std::nullopt;
  const float step = scale->to_vector<float>()[0];
  if (!std::isnormal(step) || step < 0) return std::nullopt;
  return PerTensorParams{step, zero_point->values<uint8_t>()[0], node->inputs[0]};
}

std::optional<PerTensorParams> PerTensorParams::dequantizing(const Rewriter& r, ValueId value) {
  return of(r, r.graph().producer(value), ops::Dequantize::kName);
}

ops::Rounding PerTensorParams::rounding(const ops::Clamp& bounds) const {
  return ops::Rounding::to_uint8(zero_point, {bounds.low / scale, bounds.high / scale});
}

Rewrite dequantize_constant(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Dequantize>() || !has_constant_inputs(r, node)) return kNoMatch;
  return r.add_constant(EW_TRY(apply_op(
      node.op, {*r.constant(node.inputs[0]), *r.constant(node.inputs[1]), *r.constant(node.inputs[2])})));
}

// Integer kernels take a float bias, so the bias may have any scale.
Rewrite dequantize_bias(Rewriter& r, const Node& node) {
  const TensorType& quantized = r.type(node.inputs[0]);
  return quantized.dtype == DType::kInt32 || quantized.rank() < 2 ? dequantize_constant(r, node) : kNoMatch;
}

// Converts int8 activations to uint8 by a table that flips the top bit. In a Q/DQ pair the tables cancel.
Rewrite prefer_unsigned(Rewriter& r, const Node& node) {
  const bool quantizes = node.op.is<ops::Quantize>();
  if ((!quantizes && !node.op.is<ops::Dequantize>()) || r.constant(node.inputs[0])) return kNoMatch;
  const Tensor* zero_point = r.constant(node.inputs[2]);
  if (!zero_point || zero_point->dtype() != DType::kInt8 || zero_point->elements() != 1) return kNoMatch;
  const auto shifted = static_cast<uint8_t>(zero_point->values<int8_t>()[0] + 128);
  ValueIds inputs = node.inputs;
  inputs[2] = r.add_constant(Tensor::of<uint8_t>(zero_point->shape(), {shifted}));
  const ValueId flip = r.add_constant(all_bytes(0x80).converted(quantizes ? DType::kInt8 : DType::kUint8));
  if (quantizes) {
    const ValueId quantized = EW_TRY(r.add(node.op, inputs));
    return r.add(ops::Lookup{}, {quantized, flip});
  }
  inputs[0] = EW_TRY(r.add(ops::Lookup{}, {inputs[0], flip}));
  return r.add(node.op, inputs);
}

bool is_dynamic_dequantize(const Rewriter& r, const Node& node) {
  return node.op.is<ops::Dequantize>() && !r.constant(node.inputs[1]) && r.type(node.inputs[1]).rank() == 0 &&
         r.type(node.inputs[2]) == TensorType{DType::kUint8, {}};
}

Rewrite sink_dequantize(Rewriter& r, const Node& node) {
  const Node* dequantize = r.graph().producer(node.inputs[0]);
  if (!dequantize || !dequantize->op.is<ops::Dequantize>()) return kNoMatch;
  if (has_constant_inputs(r, *dequantize) && (node.op.is<ops::Reshape>() || node.op.is<ops::Transpose>())) {
    return move_quantized_weights(r, node, *dequantize);
  }
  ValueIds inputs = node.inputs;
  if (is_dynamic_dequantize(r, *dequantize) && only_selects_elements(node.op)) {
    inputs[0] = dequantize->inputs[0];
    return r.add(dequantize->op,
                 {EW_TRY(r.add(node.op, inputs)), dequantize->inputs[1], dequantize->inputs[2]}, dequantize);
  }
  const std::optional<PerTensorParams> params = PerTensorParams::of(r, dequantize, ops::Dequantize::kName);
  if (!params) return kNoMatch;
  inputs[0] = params->operand;
  if (node.op.is<ops::Pad>()) {
    const Tensor* fill = r.constant(inputs[1]);
    if (!fill || fill->to_vector<float>()[0] != 0) return kNoMatch;
    inputs[1] = r.add_constant(Tensor::scalar(static_cast<uint8_t>(params->zero_point)));
  } else if (!only_selects_elements(node.op)) {
    return kNoMatch;
  }
  return add_like(r, *dequantize, EW_TRY(r.add(node.op, inputs)));
}

Rewrite hoist_quantize(Rewriter& r, const Node& node) {
  if (!PerTensorParams::of(r, &node, ops::Quantize::kName)) return kNoMatch;
  const Node* mover = r.private_producer(node.inputs[0]);
  if (!mover) return kNoMatch;
  const bool moves_all = mover->op.is<ops::Concat>() || mover->op.is<ops::Pad>();
  // Above a Slice or a Gather there would be more to quantize, unless it only trims the edges.
  const bool drops_much =
      mover->op.is<ops::Slice>() && 3 * r.type(mover->inputs[0]).elements() > 4 * r.result().elements();
  if (!moves_all && (!only_selects_elements(mover->op) || mover->op.is<ops::Gather>() || drops_much))
    return kNoMatch;

  ValueIds inputs = mover->inputs;
  for (ValueId& input : inputs) input = EW_TRY(add_like(r, node, input));
  return r.add(mover->op, inputs, mover);
}

// An activation function or a requantization between Dequantize and Quantize becomes a lookup table.
Rewrite make_lookup_table(Rewriter& r, const Node& node) {
  if (!PerTensorParams::of(r, &node, ops::Quantize::kName)) return kNoMatch;
  TableBuilder builder(r);
  const std::optional<Tensor> table = builder.table_of(node);
  if (!table || builder.source() == kNoValue) return kNoMatch;
  return r.add(ops::Lookup{}, {builder.source(), r.add_constant(*table)}, r.graph().producer(node.inputs[0]));
}

Rewrite merge_lookups(Rewriter& r, const Node& node) {
  const Tensor* table = node.op.is<ops::Lookup>() ? r.constant(node.inputs[1]) : nullptr;
  if (!table) return kNoMatch;
  if (const auto first = r.producer<ops::Lookup>(node.inputs[0]); first && r.constant(first.input(1))) {
    const ValueId both = EW_TRY(r.add(ops::Lookup{}, {first.input(1), node.inputs[1]}));
    return r.add(ops::Lookup{}, {first.input(), both}, first.node);
  }
  const bool is_identity = table->to_vector<uint8_t>() == all_bytes().to_vector<uint8_t>();
  return is_identity && r.type(node.inputs[0]) == r.result() ? node.inputs[0] : kNoMatch;
}

}  // namespace edgewise::rules
