#pragma once

#include "measure/pictures.h"
#include "quant/recipes.h"

namespace edgewise {

inline constexpr int64_t kDefaultCalibrationSamples = 256;

struct CalibrationSet {
  DatasetPtr samples;  // the readable ones
  std::vector<SkippedSample> skipped;
  CalibrationData data;
};

// Reads every sample once, to learn which are readable. `data` decodes them again as they are asked for.
Result<CalibrationSet> prepare_calibration(const DatasetPtr& dataset, const std::vector<Port>& inputs,
                                           const Preprocess& preprocess, const Progress& progress);

}  // namespace edgewise
