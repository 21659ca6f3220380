// Gather and scatter by elements or by tuples. Indices are int64, and a negative index counts from the end.
#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// How a tensor of indices addresses x.
struct Indexing {
  // False for GatherElements and ScatterElements. True for GatherND and ScatterND, with `axis` as batch_dims.
  bool by_tuples = false;
  int64_t axis = 0;

  void fields(FieldVisitor& visit) {
    visit("by_tuples", by_tuples);
    visit("axis", axis);
  }
  // The type of the addressed elements.
  Result<TensorType> named(const TensorType& x, const TensorType& indices) const;
};

// Inputs: x and indices.
struct GatherAt {
  static constexpr std::string_view kName = "GatherAt";
  static constexpr Arity kInputs{2, 2};
  Indexing indexing;

  void fields(FieldVisitor& visit) { indexing.fields(visit); }
  Result<TensorType> infer(const TensorTypes& inputs) const { return indexing.named(inputs[0], inputs[1]); }
};

enum class Update { kReplace, kAdd, kMul, kMax, kMin };

inline std::span<const std::string_view> names_of(Update /*unused*/) {
  static constexpr std::string_view kNames[] = {"none", "add", "mul", "max", "min"};
  return kNames;
}

// Inputs: x, indices and updates. Gives a copy of x, with the updates applied in order.
struct ScatterAt {
  static constexpr std::string_view kName = "ScatterAt";
  static constexpr Arity kInputs{3, 3};
  Indexing indexing;
  Update update = Update::kReplace;

  void fields(FieldVisitor& visit) {
    indexing.fields(visit);
    visit("update", update);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
