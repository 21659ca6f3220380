#pragma once

#include "engine/ops/movement.h"
#include "engine/ops/pool.h"
#include "engine/ops/resample.h"

namespace edgewise {

// Whether each output element is a copy of one element of the first input. Such an operator commutes with
// quantization. So does max pooling, since quantization is monotonic.
inline bool only_selects_elements(const Op& op) {
  if (const auto* pool = op.as<ops::Pool>()) return pool->kind == ops::PoolKind::kMax;
  if (const auto* resize = op.as<ops::Resize>()) {
    return resize->method.interpolation == ops::Interpolation::kNearest &&
           resize->method.coordinates != ops::Coordinates::kCrop;
  }
  return op.is<ops::Reshape>() || op.is<ops::Transpose>() || op.is<ops::Slice>() || op.is<ops::Gather>();
}

}  // namespace edgewise
