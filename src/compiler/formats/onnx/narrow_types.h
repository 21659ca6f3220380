// ONNX's int4, uint4 and float8e4m3fn. A graph holds them as bytes, so that such weights are as any others
// from then on. Arithmetic on those would be wrong, so the importer keeps track of where they go.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/graph/graph.h"

namespace edgewise::formats {

// These values of TensorProto.DataType came after the ONNX classes that we build with.
inline constexpr int32_t kFloat8Code = 17, kUint4Code = 21, kInt4Code = 22;

// int8 or uint8, where the code is that of int4 or uint4.
std::optional<DType> four_bit_holder(int64_t code);

// From bytes that hold two elements each, the first in the low half.
Tensor unpack_four_bits(const Tensor& packed, const TensorType& type);
Tensor pack_four_bits(const Tensor& tensor);

// The values of a graph that have one of those types in the model.
class NarrowValues {
 public:
  // Any other code is ignored.
  void add(ValueId value, int64_t code);
  bool contains(ValueId value) const { return codes_.contains(value); }
  // 0 for any other value.
  int64_t code_of(ValueId value) const { return contains(value) ? codes_.at(value) : 0; }
  // As the model has it: "int4" or "float32".
  std::string_view type_name(const Graph& graph, ValueId value) const;
  Result<void> refuse(const Graph& graph, ValueId value) const;

  // Takes in a new step. Those that move elements keep their width, and those that convert them end it. Any
  // other is refused.
  Result<void> follow(const Graph& graph, const Op& op, const ValueIds& inputs, ValueId output);

 private:
  std::unordered_map<ValueId, int64_t> codes_;
};

}  // namespace edgewise::formats
