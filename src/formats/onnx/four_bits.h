// ONNX's int4 and uint4. A graph holds them as int8 and uint8, so that such weights are as any others from
// then on. Arithmetic on them would wrap differently, so the importer keeps track of where they go.
#pragma once

#include <optional>
#include <unordered_set>

#include "graph/graph.h"

namespace edgewise::formats {

// int8 or uint8, where a TensorProto.DataType is one of the two.
std::optional<DType> four_bit_holder(int64_t code);

// From bytes that hold two elements each, the first in the low half.
Tensor unpack_four_bits(const Tensor& packed, const TensorType& type);

// The values of a graph that have four bits in the model.
class FourBitValues {
 public:
  void add(ValueId value) { values_.insert(value); }
  bool contains(ValueId value) const { return values_.contains(value); }
  // As the model has it: "int4" or "float32".
  std::string_view type_name(const Graph& graph, ValueId value) const;
  Result<void> refuse(const Graph& graph, ValueId value) const;

  // Takes in a new step. Those that move elements keep their width, and those that convert them end it. Any
  // other is refused.
  Result<void> follow(const Graph& graph, const Op& op, const ValueIds& inputs, ValueId output);

 private:
  std::unordered_set<ValueId> values_;
};

}  // namespace edgewise::formats
