// What evaluation and calibration share: feeding a model from a data set that may have unreadable samples.
#pragma once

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

// A data set in chunks, which depend on nothing but the set and the model's input.
struct PictureChunks {
  const Dataset& dataset;
  const Preprocess& preprocess;
  int64_t model_batch = 1;  // a chunk is a whole number of these, less any unreadable samples

  int64_t length() const;
  int64_t count() const { return divide_up(dataset.size(), length()); }
  PixelBatch load(int64_t chunk, ThreadPool& pool) const {
    return load_batch(dataset, chunk * length(), length(), preprocess, pool);
  }
  // The first chunks, for as long as `wait` lasts and up to a limit on memory. A login takes a while.
  std::vector<PixelBatch> load_during(const std::function<void()>& wait) const;
  // One sample in ten may be unreadable (or a single one of a smaller set). More suggest the wrong data.
  Result<void> check_skipped(const std::vector<SkippedSample>& skipped, int64_t chunks_read) const;
};

}  // namespace edgewise
