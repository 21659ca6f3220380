#pragma once

#include "compiler/quant/recipes.h"
#include "evaluation/inference/chunks.h"

namespace edgewise {

inline CalibrationData calibration_data(const ReadableSamples& samples) {
  return {samples.batches(), samples.loader.dataset->size(),
          [samples](int64_t batch) { return samples.load(batch); }};
}

}  // namespace edgewise
