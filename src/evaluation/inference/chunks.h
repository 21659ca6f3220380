// What evaluation and calibration share: feeding a model from a dataset that may have unreadable samples.
#pragma once

#include "base/progress.h"
#include "evaluation/inference/data_loader.h"

namespace edgewise {

// A dataset in chunks, which depend on nothing but the set and the model's input.
struct Chunks {
  const DataLoader& loader;

  int64_t samples() const { return loader.dataset->size(); }
  // A whole number of the model's batches.
  int64_t length() const;
  int64_t count() const { return divide_up(samples(), length()); }
  SampleBatch load(int64_t chunk, ThreadPool& pool) const {
    return load_batch(*loader.dataset, chunk * length(), length(), loader.input_spec, pool);
  }
  // The first chunks, for as long as `wait` lasts and up to a limit on memory. A login takes a while.
  std::vector<SampleBatch> load_during(const std::function<void()>& wait) const;
  // One sample in ten may be unreadable (or a single one of a smaller set). More suggest the wrong data.
  Result<void> check_skipped(const std::vector<SkippedSample>& skipped, int64_t chunks_read) const;
};

// The samples that could be read, and the others.
struct ReadableSamples {
  DataLoader loader;
  std::vector<SkippedSample> skipped;

  // Reads every sample once. `activity` is for `progress`.
  static Result<ReadableSamples> of(const DataLoader& loader, std::string_view activity,
                                    const Progress& progress);

  int64_t batches() const { return divide_up(loader.dataset->size(), loader.input_spec.batch); }
  // The model's inputs for one inference, decoded afresh.
  Result<std::vector<Tensor>> load(int64_t batch) const;
};

}  // namespace edgewise
