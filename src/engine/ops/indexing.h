// Reading and writing at computed places. Indices are int64, and a negative one counts from the end.
#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// How a tensor of indices names places in x.
struct Indexing {
  // Without this, an index names the element at its own position in x, but for `axis`, where its value
  // counts. With it, the indices' last axis holds positions on the axes of x from `axis` on, and names all
  // that lies under them; the axes before `axis` are a batch that x and the indices share.
  bool by_tuples = false;
  int64_t axis = 0;

  void fields(FieldVisitor& visit) {
    visit("by_tuples", by_tuples);
    visit("axis", axis);
  }
  // The type of all that the indices name.
  Result<TensorType> named(const TensorType& x, const TensorType& indices) const;
};

// x, indices.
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

// x, indices, updates: a copy of x, which takes the updates in their order.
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
