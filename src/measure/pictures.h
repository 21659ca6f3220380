// What evaluation and calibration share: feeding a model from a data set that may have unreadable samples.
#pragma once

#include <functional>
#include <vector>

#include "base/progress.h"
#include "data/batch.h"

namespace edgewise {

// Refuses a model whose inputs are not one picture.
Result<ImageInput> picture_input(const std::vector<Port>& inputs);

// Settles the preprocessing, and checks that the model's input can hold what it gives.
Result<Preprocess> preprocess_for(const std::vector<Port>& inputs, const PreprocessOptions& options);

// A seeded sample of at most `count`, in the set's own order.
DatasetPtr at_most(const DatasetPtr& dataset, int64_t count);

struct PictureStream {
  const Dataset& dataset;
  const Preprocess& preprocess;
  int64_t model_batch = 1;  // a chunk is a whole number of these, less any unreadable samples
  std::string_view activity;
  const Progress& progress;

  // Decodes a chunk at a time, on all cores, and returns the samples that could not be read. One in ten may
  // be so (or a single one of a smaller set): more suggest the wrong data, and are an error.
  Result<std::vector<SkippedSample>> for_each(
      const std::function<Result<void>(const PixelBatch&)>& use) const;
};

}  // namespace edgewise
