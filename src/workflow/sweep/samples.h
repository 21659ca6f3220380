// The samples of one model's sweep, and their hashes.
#pragma once

#include "host/step_cache.h"
#include "workflow/search/search.h"
#include "workflow/sweep/request.h"

namespace edgewise {

class SweepSamples {
 public:
  // Quick. It refuses data that the model cannot be scored on.
  static Result<SweepSamples> open(const ModelRequest& request, const ImportedModel& source, bool calibrates);
  std::vector<Path> files() const;

  // Reads the files of all that will be used. The keys are known from then on.
  // A cluster's node is told the key of the scored ones, since it reads only its shard.
  Result<void> hash(const Progress& progress, std::optional<Hash> scored_key = {});
  Hash key_of_scored(int64_t first, int64_t end) const;
  // Decodes the calibration samples, or loads the saved calibration.
  Result<CalibrationSummary> read_for_calibration(StepCache& cache, const Progress& progress);

  const std::optional<TestSet>& scored() const { return scored_; }
  const Hash& scored_key() const { return scored_key_; }  // of the samples and their labels
  // Without one, variants are judged by validation on all the samples.
  bool has_metric() const { return scored_ && scored_->has_metric(); }
  bool calibrates() const { return is_saved_ || drawn_.dataset; }
  // Of the pictures that variants will be given, if they are pictures.
  std::optional<Normalization> normalization() const;
  // After read_for_calibration(). Only one may be made.
  Calibrator take_calibrator(Depth depth, const Progress& progress);
  // For `auto`: a calibrator that has not seen the held-out samples, unless the usual one has not either.
  std::optional<Calibrator> calibrator_for(const SearchSets& sets, const Progress& progress) const;
  // The inputs to validate on: those that the project names, or samples, or noise.
  Result<TestInputs> test_inputs() const;

  void describe_scoring(CacheKey& cache_key) const;
  void describe_calibration(CacheKey& cache_key) const;
  void describe_test_inputs(CacheKey& cache_key) const;

 private:
  SweepSamples(const ModelRequest& request, const ImportedModel& source)
      : request_(&request), source_(&source) {}

  Result<void> draw_for_calibration(const ModelPorts& ports);

  const ModelRequest* request_;
  const ImportedModel* source_;
  std::optional<TestSet> scored_;
  DataLoader drawn_, probed_;  // their datasets may be null
  bool is_saved_ = false;
  Hash scored_key_, calibration_key_, test_inputs_key_;
  ReadableSamples readable_;
  std::optional<Calibrator> saved_;
};

}  // namespace edgewise
