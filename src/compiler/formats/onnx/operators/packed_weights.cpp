// ONNX Runtime's MatMulNBits: a dense layer with block-quantized weights, packed several to a byte.
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

enum PackedInput : size_t { kPackedValues = 1, kBlockScales, kBlockZeroPoints, kBlockIndices, kPackedBias };

// Unpacks an input to [rows, columns] of quantized values, lowest bits first. Rows end on a whole byte.
Operand unpacked(OnnxNode& n, size_t index, int64_t bits, int64_t rows, int64_t columns) {
  const int64_t per_byte = 8 / bits, row_bytes = divide_up(columns, per_byte);
  EW_TRY(ops::expect_dtype(n.type(index), DType::kUint8));
  if (n.type(index).elements() != saturating_multiply(rows, row_bytes))
    return invalid("input {} is {}, and must hold {} rows of {} bytes", index, n.type(index), rows,
                   row_bytes);
  const Operand bytes = n.reshape(n.input(index), {rows * row_bytes, 1});
  const Operand shifts = n.cast(n.scale(count_up(n, per_byte), static_cast<double>(bits)), DType::kUint8);
  const Operand shifted = n.binary(ops::BinaryKind::kShiftRight, bytes, shifts);
  const Operand quantized = n.binary(ops::BinaryKind::kAnd, shifted, n.number((1 << bits) - 1, bytes));
  return part_of(n, n.reshape(quantized, {rows, row_bytes * per_byte}), 1, 0, columns);
}

// The real weights, as [outputs, blocks, block].
Operand dequantized_blocks(OnnxNode& n, int64_t bits, const Shape& shape) {
  const Shape per_block = {shape[0], shape[1], 1};
  const ValueId quantized =
      EW_TRY(n.reshape(unpacked(n, kPackedValues, bits, shape[0], shape[1] * shape[2]), shape));
  const Operand scales = n.reshape(n.input(kBlockScales), per_block);
  if (n.has(kBlockZeroPoints) && is_float(n.type(kBlockZeroPoints).dtype)) {  // they may be fractional
    const Operand zero_points = n.reshape(n.input(kBlockZeroPoints), per_block);
    return n.multiply(n.subtract(n.cast(quantized, n.type(kBlockScales).dtype), zero_points), scales);
  }
  const Operand zero_points =
      n.has(kBlockZeroPoints) ? n.reshape(unpacked(n, kBlockZeroPoints, bits, shape[0], shape[1]), per_block)
                              : filled(n, 1 << (bits - 1), {DType::kUint8, per_block});
  return n.add(ops::Dequantize{}, {quantized, scales, zero_points});
}

Operand lower_matmul_n_bits(OnnxNode& n) {
  n.ignore({"accuracy_level"});  // only permits a less precise product
  const int64_t depth = EW_TRY(n.integer("K")), outputs = EW_TRY(n.integer("N")),
                block = EW_TRY(n.integer("block_size")), bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) return unsupported("weights of {} bits are not supported", bits);
  if (n.has(kBlockIndices)) return unsupported("g_idx is not supported");
  for (const int64_t size : {depth, outputs, block}) {
    if (size < 1 || size > kMaxElements) return invalid("the K, N or block_size is {}", size);
  }
  if (block * bits % 8 != 0) return invalid("a block of {} does not fill whole bytes", block);
  EW_TRY(ops::expect_float(n.type()));
  EW_TRY(ops::expect_dtype(n.type(kBlockScales), n.type().dtype));
  const ValueId blocks = EW_TRY(dequantized_blocks(n, bits, {outputs, divide_up(depth, block), block}));
  const Operand weights = part_of(n, n.reshape(blocks, {outputs, round_up(depth, block)}), 1, 0, depth);
  const Operand bias = n.has(kPackedBias) ? n.input(kPackedBias) : filled(n, 0, {n.type().dtype, {outputs}});
  return n.add(ops::Conv{}, {n.input(), weights, bias});
}

constexpr OnnxOperator kPackedWeights[] = {
    {"com.microsoft.MatMulNBits",
     {3, 6},
     lower_matmul_n_bits,
     "2, 4 and 8 bits, without g_idx; it runs in float32"},
};

}  // namespace

OnnxOperators packed_weight_operators() { return kPackedWeights; }

}  // namespace edgewise::formats
