// Where the outputs of Resize and Pad come from, on the CPU and in OpenCL.
#pragma once

#include <span>

#include "engine/ops/movement.h"
#include "engine/ops/resample.h"

namespace edgewise::runtime {

struct Tap {
  int64_t offset;
  float weight;
};

// The input positions and weights that make each position along one axis of an output.
struct AxisTaps {
  std::vector<Tap> taps;
  Shape bounds = {0};

  int64_t positions() const { return std::ssize(bounds) - 1; }
  // Empty where the position takes the fill value.
  std::span<const Tap> of(int64_t position) const {
    return {taps.data() + bounds[position], taps.data() + bounds[position + 1]};
  }
};

AxisTaps resize_taps(const ops::Resize& op, int64_t axis, int64_t input_size);
// The resized axes. Axes that shrink go first, so no intermediate tensor is larger than both ends. Ties go to
// the innermost axis, which leaves the largest pass the longest runs.
Axes resize_order(const ops::Resize& op, const Shape& input);

// The position that `position` copies, on an axis of `size`; or -1 for the fill value.
int64_t pad_source(ops::PadMode mode, int64_t position, int64_t size);

}  // namespace edgewise::runtime
