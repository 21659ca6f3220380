// What evaluation and calibration share: feeding a model from a dataset that may have unreadable samples.
#pragma once

#include "base/progress.h"
#include "evaluation/inference/data_loader.h"
#include "host/fields.h"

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
  // Decodes the first chunks while `wait` runs, as during a login, up to a limit on memory.
  std::vector<SampleBatch> load_during(const std::function<void()>& wait) const;
  // One sample in ten may be unreadable (or one sample of a smaller dataset). More suggest the wrong data.
  Result<void> check_skipped(const std::vector<SkippedSample>& skipped, int64_t chunks_read) const;
};

// JSON has the count and the messages, and is not read back.
void skipped_fields(RecordVisitor& visit, std::vector<SkippedSample>& skipped);

// The samples that could be read, and those that could not.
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
