// A step that only moves elements need not run where its neighbours can work with strides: a reader sees a
// Slice, Transpose or Reshape in its input's memory, and a producer writes straight into a Concat's output.
#pragma once

#include <vector>

#include "engine/plan/plan.h"

namespace edgewise::runtime {

// Where a tensor's elements lie within those of its owner, which is dense and may be itself.
struct View {
  TensorId owner;
  int64_t offset = 0;
  Shape strides;
};

struct Views {
  std::vector<View> tensors;
  // For each step and each of its inputs: the elements are already where the step would copy them.
  std::vector<std::vector<bool>> in_place;

  bool is_free(size_t step) const;
  bool is_dense(const Plan& plan, TensorId id) const;
};

// The strides that show the same elements, of which there must be some, in the shape `to`, if any do.
std::optional<Shape> reshaped_strides(const Shape& from, const Shape& strides, const Shape& to);

// The plan must have been verified. Its inputs and outputs are always dense, and so are those of the steps
// that are marked as running `elsewhere`.
Views find_views(const Plan& plan, const std::vector<bool>& elsewhere = {});

// The distance from one run of the last axis to the next.
int64_t pitch_of(const Shape& shape, const Shape& strides);

}  // namespace edgewise::runtime
