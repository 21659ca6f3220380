// The samples that one model's variants are scored, calibrated and validated on, with their cache keys.
#pragma once

#include "workflow/steps/calibrate.h"

namespace edgewise {

class Samples {
 public:
  // Reads no sample, but refuses data that the model cannot be scored on. `config` and `model` must outlive
  // it. Where nothing is scored, validation takes up to `max_test_inputs` of the calibration data.
  static Result<Samples> open(const Config& config, const ImportedModel& model, bool calibrates,
                              int64_t max_test_inputs);

  std::optional<TestSet> scored;
  CalibrationSet calibration;

  // Without a task metric, variants are judged by validation on all the samples.
  bool has_metric() const { return scored && scored->has_metric(); }
  // Of the images that variants will be given, if they take images.
  std::optional<Normalization> normalization() const;
  std::vector<Path> files() const;

  // Reads the files of all the samples that will be used. The keys are known from then on. A cluster's node
  // is told the key of the scored samples, since it reads only its shard.
  Result<void> hash(const Progress& progress, std::optional<Hash> scored_key = {});
  const Hash& scored_key() const { return scored_key_; }  // of the samples and their labels
  void add_scoring_to_key(CacheKey& key) const;
  void add_test_inputs_to_key(CacheKey& key) const;

  // The halves of the scored samples that a mixed-precision search uses.
  Result<SearchSets> search_sets() const;
  // The inputs to validate on: samples, or else those that the model's source gives, or else random ones.
  Result<TestInputs> test_inputs() const;
  // CalibrationSet::read(), with the number of scored samples that were calibrated on. `is_for_search`
  // counts the samples that a mixed-precision search calibrates on, which exclude its held-out half.
  Result<CalibrationSummary> read_calibration(bool is_for_search, StepCache& cache, const Progress& progress);

 private:
  Samples(const Config& config, const ImportedModel& model) : config_(&config), model_(&model) {}

  const Config* config_;
  const ImportedModel* model_;
  DataLoader validated_;  // its dataset may be null
  std::vector<DatasetPtr> opened_;
  Hash scored_key_, test_inputs_key_;
};

Hash hash_samples(const Dataset& dataset, const Progress& progress);
Hash hash_samples_and_labels(const Dataset& dataset, const Progress& progress);

}  // namespace edgewise
