// Where the outputs of Resize and Pad come from, for any engine.
#pragma once

#include <span>

#include "engine/ops/movement.h"
#include "engine/ops/resample.h"

namespace edgewise::runtime {

struct Tap {
  int64_t offset;
  float weight;
};

// What makes each position along one axis of an output. Offsets are positions along the input's.
struct AxisTaps {
  std::vector<Tap> taps;
  Shape bounds = {0};

  int64_t positions() const { return std::ssize(bounds) - 1; }
  // None where the position is filled.
  std::span<const Tap> of(int64_t position) const {
    return {taps.data() + bounds[position], taps.data() + bounds[position + 1]};
  }
};

AxisTaps resize_taps(const ops::Resize& op, int64_t axis, int64_t input_size);
// The axes that change. Those that shrink go first, so nothing in between is larger than both ends. Of equals
// the innermost goes first, which leaves the largest pass the longest runs.
Axes resize_order(const ops::Resize& op, const Shape& input);

// The position that `position` copies, on an axis of `size`; or -1 for the fill value.
int64_t pad_source(ops::PadMode mode, int64_t position, int64_t size);

}  // namespace edgewise::runtime
