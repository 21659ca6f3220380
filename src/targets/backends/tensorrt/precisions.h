#pragma once

#include "compiler/formats/model_info.h"

namespace edgewise {

struct TensorRtVersion {
  int major = 0, minor = 0, patch = 0;

  bool is_at_least(int other_major, int other_minor) const {
    return std::pair(major, minor) >= std::pair(other_major, other_minor);
  }
};

// The precisions that a model uses, beside float32.
struct TensorRtPrecisions {
  bool float16 = false, int8 = false, float8 = false, int4 = false;

  // Refuses, with the node and the reason, what that version is known not to take.
  static Result<TensorRtPrecisions> of(const ModelInfo& info, const TensorRtVersion& version);
};

}  // namespace edgewise
