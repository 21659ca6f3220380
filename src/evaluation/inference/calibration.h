#pragma once

#include "compiler/quant/recipes.h"
#include "evaluation/inference/chunks.h"

namespace edgewise {

inline constexpr int64_t kDefaultCalibrationSamples = 256;

inline Result<ReadableSamples> read_calibration_samples(const DataLoader& loader, const Progress& progress) {
  return ReadableSamples::of(loader, "reading calibration samples", progress);
}

inline CalibrationData calibration_data(const ReadableSamples& samples) {
  return {samples.batches(), samples.loader.dataset->size(),
          [samples](int64_t batch) { return samples.load(batch); }};
}

}  // namespace edgewise
