#include "compiler/formats/onnx/narrow_types.h"

#include "compiler/formats/onnx/tensors.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/float8.h"
#include "engine/ops/movement.h"
#include "engine/ops/quantization.h"

namespace edgewise::formats {

std::optional<DType> four_bit_holder(int64_t code) {
  if (code != kUint4Code && code != kInt4Code) return std::nullopt;
  return code == kInt4Code ? DType::kInt8 : DType::kUint8;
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

Tensor pack_four_bits(const Tensor& tensor) {
  Tensor packed({DType::kUint8, {divide_up(tensor.elements(), 2)}});
  const std::span<const uint8_t> elements = tensor.values<uint8_t>();
  const std::span<uint8_t> pairs = packed.values<uint8_t>();
  for (size_t i = 0; i < elements.size(); ++i) pairs[i / 2] |= (elements[i] & 15) << (i % 2 * 4);
  return packed;
}

void NarrowValues::add(ValueId value, int64_t code) {
  if (four_bit_holder(code) || code == kFloat8Code) codes_[value] = code;
}

std::string_view NarrowValues::type_name(const Graph& graph, ValueId value) const {
  return contains(value) ? onnx_type_name(code_of(value)) : name_of(graph.type(value).dtype);
}

Result<void> NarrowValues::refuse(const Graph& graph, ValueId value) const {
  if (!contains(value)) return {};
  return unsupported("elements of type {} can only be moved{} or dequantized", type_name(graph, value),
                     code_of(value) == kFloat8Code ? "" : ", cast");
}

Result<void> NarrowValues::follow(const Graph& graph, const Op& op, const ValueIds& inputs, ValueId output) {
  if (op.is<ops::Reshape>() || op.is<ops::Transpose>() || op.is<ops::Expand>() || op.is<ops::Slice>() ||
      op.is<ops::Gather>()) {
    add(output, code_of(inputs[0]));
    return {};
  }
  for (const ValueId input : inputs) {
    const bool ends_here = code_of(input) == kFloat8Code ? op.is<ops::FromFloat8>()
                                                         : op.is<ops::Dequantize>() || op.is<ops::Cast>();
    if (!ends_here) EW_TRY(refuse(graph, input));
  }
  return {};
}

}  // namespace edgewise::formats
