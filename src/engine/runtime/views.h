// Finds the tensors that need no copy of their own. A Slice, Transpose or Reshape becomes a strided view of
// its input, a producer writes straight into a Concat's output, and a tensor with one reader can be fused.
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
  // For each step and each of its inputs: whether the elements are already where the step would copy them.
  std::vector<std::vector<bool>> in_place;
  // For each step: the input that the previous step writes, densely, and that nothing else reads. The two
  // steps may then be fused, as a chain on the CPU or as an epilogue in OpenCL.
  std::vector<std::optional<size_t>> fusible_input;

  bool is_free(size_t step) const;
  bool is_dense(const Plan& plan, TensorId id) const;
};

// The strides that show the same elements in the shape `to`, if any do. The tensor must not be empty.
std::optional<Shape> reshaped_strides(const Shape& from, const Shape& strides, const Shape& to);

// The plan must have been verified. Its inputs and outputs are always dense, and so are the inputs and
// outputs of the steps that are marked as running `elsewhere`.
Views find_views(const Plan& plan, const std::vector<bool>& elsewhere = {});

// The distance from one run of the last axis to the next.
int64_t pitch_of(const Shape& shape, const Shape& strides);

}  // namespace edgewise::runtime
