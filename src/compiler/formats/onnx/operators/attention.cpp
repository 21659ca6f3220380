#include <cmath>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;

// An input as [batch, heads, sequence, size]. One of [batch, sequence, heads * size] is split.
Operand by_heads(OnnxNode& n, size_t index, std::string_view attribute) {
  const int64_t heads = n.integer(attribute, 0);
  const Shape& s = n.shape(index);
  if (s.size() == 4) return n.input(index);
  if (s.size() != 3 || heads < 1 || s[2] % heads != 0)
    return invalid("{} does not split into {} heads", n.type(index), heads);
  return n.transpose(n.reshape(n.input(index), {s[0], s[1], heads, s[2] / heads}), {0, 2, 1, 3});
}

// Undoes by_heads(), if the first input was split.
Operand heads_as_given(OnnxNode& n, const Operand& x) {
  const Shape& s = n.graph().shape(EW_TRY(x));
  return n.rank() == 4 ? x : n.reshape(n.transpose(x, {0, 2, 1, 3}), {s[0], s[2], s[1] * s[3]});
}

enum AttentionInput : size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };

Operand after_past(OnnxNode& n, size_t past, const Operand& x) {
  return n.has(past) ? n.add(ops::Concat{2}, {n.input(past), x}) : x;
}

// [batch, heads, rows, depth] times [batch, shared heads, depth, columns]. Heads that share a matrix are
// stacked as its rows, so that it need not be copied.
Operand grouped_product(OnnxNode& n, const Operand& a, const Operand& b) {
  const Shape& left = n.graph().shape(EW_TRY(a));
  const Shape& right = n.graph().shape(EW_TRY(b));
  if (left[0] != right[0] || right[1] == 0 || left[1] % right[1] != 0)
    return invalid("heads of {} cannot share heads of {}", format_shape(left), format_shape(right));
  const Operand stacked = n.reshape(a, {left[0], right[1], left[1] / right[1] * left[2], left[3]});
  return n.reshape(n.add(ops::MatMul{}, {stacked, b}), {left[0], left[1], left[2], right[3]});
}

// The scores, with -inf added where a query may not see a key.
Operand masked_scores(OnnxNode& n, Operand scores) {
  const Shape& shape = n.graph().shape(EW_TRY(scores));
  const int64_t keys = shape[3];
  const Operand zero = n.number(0, scores), hidden = n.number(-HUGE_VAL, scores);
  if (n.has(kMask)) {
    const TensorType& type = n.type(kMask);
    Operand bias = type.dtype == DType::kBool ? choose(n, n.input(kMask), zero, hidden)
                                              : n.cast(n.input(kMask), n.type().dtype);
    if (n.opset() >= 24 && type.rank() > 0 && type.shape.back() < keys) {
      ops::Pad pad{Shape(type.rank()), Shape(type.rank())};
      pad.after.back() = keys - type.shape.back();
      bias = n.add(pad, {bias, hidden});
    }
    scores = n.reshape(n.sum(scores, bias), shape);
  }
  if (n.flag("is_causal")) {
    const ValueId past = n.add_constant(Tensor::scalar(n.has(kPastKeys) ? n.shape(kPastKeys)[2] : 0));
    const Operand is_seen = n.binary(BinaryKind::kLessOrEqual, diagonal_numbers(n, shape[2], keys), past);
    scores = n.sum(scores, choose(n, is_seen, zero, hidden));
  }
  if (!n.has(kKeyCounts)) return scores;
  const Operand counts = n.reshape(n.input(kKeyCounts), {shape[0], 1, 1, 1});
  return n.sum(scores, choose(n, n.binary(BinaryKind::kLess, count_up(n, keys), counts), zero, hidden));
}

Result<ValueIds> lower_attention(OnnxNode& n) {
  n.ignore({"softmax_precision"});  // softmax always runs in float32
  const ValueId queries = EW_TRY(by_heads(n, kQueries, "q_num_heads"));
  const ValueId keys = EW_TRY(after_past(n, kPastKeys, by_heads(n, kKeys, "kv_num_heads")));
  const ValueId values = EW_TRY(after_past(n, kPastValues, by_heads(n, kValues, "kv_num_heads")));
  const float scale = n.real("scale", 1 / std::sqrt(static_cast<float>(n.graph().shape(queries)[3])));
  const Operand scaled = n.scale(queries, scale);
  const ValueId scores = EW_TRY(grouped_product(n, scaled, n.transpose(keys, {0, 1, 3, 2})));
  const double cap = n.real("softcap", 0);
  const ValueId capped =
      cap > 0 ? EW_TRY(n.scale(n.unary(ops::UnaryKind::kTanh, n.scale(scores, 1 / cap)), cap)) : scores;
  const ValueId masked = EW_TRY(masked_scores(n, capped));
  const ValueId weights = EW_TRY(n.add(ops::Softmax{}, {masked}));
  const ValueId result = EW_TRY(heads_as_given(n, grouped_product(n, weights, values)));

  const ValueId stages[] = {scores, capped, masked, weights};
  const int64_t stage = n.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) return invalid("there is no qk_matmul_output_mode {}", stage);
  return ValueIds{result, keys, values, stages[stage]};
}

// The cosines or sines of each token's angles, as [batch, 1, sequence, pairs].
Operand rotation_table(OnnxNode& n, size_t index, int64_t pairs) {
  const ValueId table =
      n.has(3) ? EW_TRY(n.add(ops::Gather{0}, {n.input(index), n.input(3)})) : n.input(index);
  const Shape& s = n.graph().shape(table);
  if (s.size() != 3 || s[2] != pairs)
    return invalid("the cache {} does not suit {} pairs", n.type(index), pairs);
  return n.reshape(table, {s[0], 1, s[1], pairs});
}

Operand lower_rotary_embedding(OnnxNode& n) {
  const ValueId x = EW_TRY(by_heads(n, 0, "num_heads"));
  const Shape& s = n.graph().shape(x);
  const int64_t given = n.integer("rotary_embedding_dim", 0), turned = given == 0 ? s[3] : given,
                pairs = turned / 2;
  if (turned < 2 || turned > s[3] || turned % 2 != 0)
    return invalid("the node cannot rotate {} of {} elements", turned, s[3]);
  const bool is_interleaved = n.flag("interleaved");
  const Shape half = {s[0], s[1], s[2], pairs}, steps = {1, 1, 1, is_interleaved ? 2 : 1};
  const Operand a = n.add(ops::Slice{{0, 0, 0, 0}, steps, half}, {x});
  const Operand b = n.add(ops::Slice{{0, 0, 0, is_interleaved ? 1 : pairs}, steps, half}, {x});
  const Operand cosines = rotation_table(n, 1, pairs), sines = rotation_table(n, 2, pairs);
  const auto combine = [&](BinaryKind kind, const Operand& for_a, const Operand& for_b) {
    const Operand part = n.add(ops::Binary{kind}, {n.multiply(a, for_a), n.multiply(b, for_b)});
    return n.reshape(part, is_interleaved ? Shape{s[0], s[1], s[2], pairs, 1} : half);
  };
  const Operand joined =
      n.add(ops::Concat{is_interleaved ? 4 : 3},
            {combine(BinaryKind::kSub, cosines, sines), combine(BinaryKind::kAdd, sines, cosines)});
  const Operand rotated = n.reshape(joined, {s[0], s[1], s[2], turned});
  if (turned == s[3]) return heads_as_given(n, rotated);
  return heads_as_given(n, n.add(ops::Concat{3}, {rotated, part_of(n, x, 3, turned, s[3] - turned)}));
}

constexpr OnnxOperator kAttention[] = {
    {"Attention", {3, 7}, lower_attention},
    {"RotaryEmbedding", {3, 4}, lower_rotary_embedding},
};

}  // namespace

OnnxOperators attention_operators() { return kAttention; }

}  // namespace edgewise::formats
