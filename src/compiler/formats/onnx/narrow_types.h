// ONNX's int4, uint4 and float8e4m3fn. A graph holds them as bytes, on which arithmetic would be wrong, so
// the importer tracks which values have these types.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/graph/graph.h"

namespace edgewise::formats {

// These values of TensorProto.DataType are newer than the ONNX library that we build with.
inline constexpr int32_t kFloat8Code = 17, kUint4Code = 21, kInt4Code = 22;

// int8 or uint8, where the code is that of int4 or uint4.
std::optional<DType> four_bit_holder(int64_t code);

// Each packed byte holds two elements, the first in the low nibble.
Tensor unpack_four_bits(const Tensor& packed, const TensorType& type);
Tensor pack_four_bits(const Tensor& tensor);

// The values of a graph that are int4, uint4 or float8 in the model.
class NarrowValues {
 public:
  // Ignores the code of any other type.
  void add(ValueId value, int64_t code);
  bool contains(ValueId value) const { return codes_.contains(value); }
  // 0 for any other value.
  int64_t code_of(ValueId value) const { return contains(value) ? codes_.at(value) : 0; }
  // As the model has it: "int4" or "float32".
  std::string_view type_name(const Graph& graph, ValueId value) const;
  Result<void> refuse(const Graph& graph, ValueId value) const;

  // Tracks a new operator. Data movement keeps a narrow type, conversion ends it, and all else is refused.
  Result<void> follow(const Graph& graph, const Op& op, const ValueIds& inputs, ValueId output);

 private:
  std::unordered_map<ValueId, int64_t> codes_;
};

}  // namespace edgewise::formats
