#pragma once

#include "engine/opencl/launch.h"
#include "engine/runtime/walk.h"

namespace edgewise::opencl {

// Defines RANK, and adds the sizes and then each operand's strides as the kernels' offset_of() takes them.
template <class Axis>
void add_axes(Launch& launch, std::span<const Axis> axes) {
  const auto add = [&](const auto& value_of) {
    Shape values(kMaxRank);
    std::transform(axes.rbegin(), axes.rend(), values.begin(), value_of);
    launch.int_vector(values);
  };
  launch.define("RANK", std::max<int64_t>(std::ssize(axes), 1));
  add([](const Axis& axis) { return axis.size; });
  for (size_t n = 0; n < std::tuple_size_v<decltype(Axis::strides)>; ++n)
    add([n](const Axis& axis) { return axis.strides[n]; });
}

}  // namespace edgewise::opencl
