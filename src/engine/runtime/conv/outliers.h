// Winograd's transforms spread each input over its tile, and rely on it cancelling where it does not belong.
// An infinity never cancels, and a value far above its neighbours, such as a mask, leaves a rounding error as
// large as the neighbours. The direct method has neither fault.
#pragma once

#include <cstdint>

namespace edgewise::runtime {

// The padded input under `rows` x `columns` outputs of a 3x3 convolution.
struct StagedRows {
  const float* input;
  int64_t row_stride, channels, rows, columns;
  float max_abs;  // of the transforms' inputs; NaN if any is NaN
};

// Whether some output needs the direct method.
bool has_outliers(const StagedRows& staged);

}  // namespace edgewise::runtime
