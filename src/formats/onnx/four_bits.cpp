#include "formats/onnx/four_bits.h"

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantization.h"

namespace edgewise::formats {

std::optional<DType> four_bit_holder(int64_t code) {
  constexpr int64_t kUint4 = 21, kInt4 = 22;  // which came after the ONNX classes that we build with
  if (code != kUint4 && code != kInt4) return std::nullopt;
  return code == kInt4 ? DType::kInt8 : DType::kUint8;
}

Tensor unpack_four_bits(const Tensor& packed, const TensorType& type) {
  Tensor tensor(type);
  const std::span<const uint8_t> pairs = packed.values<uint8_t>();
  const std::span<uint8_t> elements = tensor.values<uint8_t>();
  const int sign = type.dtype == DType::kInt8 ? 8 : 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    const int bits = pairs[i / 2] >> (i % 2 * 4) & 15;
    elements[i] = static_cast<uint8_t>((bits ^ sign) - sign);
  }
  return tensor;
}

std::string_view FourBitValues::type_name(const Graph& graph, ValueId value) const {
  const DType dtype = graph.type(value).dtype;
  if (!contains(value)) return name_of(dtype);
  return dtype == DType::kInt8 ? "int4" : "uint4";
}

Result<void> FourBitValues::refuse(const Graph& graph, ValueId value) const {
  if (!contains(value)) return {};
  return unsupported("elements of type {} can only be moved, cast or dequantized", type_name(graph, value));
}

Result<void> FourBitValues::follow(const Graph& graph, const Op& op, const ValueIds& inputs, ValueId output) {
  if (op.is<ops::Reshape>() || op.is<ops::Transpose>() || op.is<ops::Expand>() || op.is<ops::Slice>() ||
      op.is<ops::Gather>()) {
    if (contains(inputs[0])) add(output);
  } else if (!op.is<ops::Dequantize>() && !op.is<ops::Cast>()) {
    for (const ValueId input : inputs) EW_TRY(refuse(graph, input));
  }
  return {};
}

}  // namespace edgewise::formats
