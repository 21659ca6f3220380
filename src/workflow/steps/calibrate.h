// The calibrate step: chooses samples, and gathers the float model's activation statistics on them.
#pragma once

#include "compiler/quant/calibration/calibrator.h"
#include "evaluation/inference/chunks.h"
#include "workflow/results/results.h"
#include "workflow/search/search.h"
#include "workflow/steps/import.h"

namespace edgewise {

// Calibration samples, or a saved calibration, or neither.
class CalibrationSet {
 public:
  // Reads no sample. Without --calib, it draws on the data of `scored`, which may be null.
  static Result<CalibrationSet> open(const Config& config, const ModelPorts& ports, const TestSet* scored);

  bool exists() const { return is_saved_ || selected_.dataset; }
  // Whether the recipe uses the statistics of exactly these samples. A search may leave some out.
  bool serves(const Recipe& recipe) const {
    return exists() && recipe.uses_calibration() && !(recipe.is_mixed_precision && is_scored_data_);
  }
  // All that the samples were drawn from. Its dataset is null without samples.
  const DataLoader& candidates() const { return candidates_; }
  const DataLoader& samples() const { return selected_; }

  // Calibrating on the samples that confirm a mixed-precision search would flatter its result.
  void exclude_held_out(const SearchSets& sets);

  // Reads the samples' files. The key is known from then on.
  Result<void> hash(const Progress& progress);
  const Hash& key() const { return key_; }
  void add_to_key(CacheKey& key) const;

  // Decodes the samples, to find those that are unreadable, or loads the saved calibration.
  Result<CalibrationSummary> read(const Progress& progress);
  // The same calibrator each time, so that recipes share its statistics. It calls read() if need be.
  Result<Calibrator*> calibrator(int threads, const Progress& progress);
  void release_statistics() { calibrator_.reset(); }

 private:
  Path path_;
  bool is_saved_ = false, is_scored_data_ = false;
  int64_t max_samples_ = 0;
  uint64_t seed_ = 0;
  DataLoader candidates_, selected_;
  Hash key_;
  std::optional<ReadableSamples> readable_;
  std::shared_ptr<Calibrator> calibrator_;
};

inline CalibrationDetail detail_for(const Recipe& recipe) {
  return recipe.scheme.needs_moments() ? CalibrationDetail::kMoments : CalibrationDetail::kRanges;
}

bool is_calibration_cached(const StepCache& cache, const ImportedModel& model, const CalibrationSet& set,
                           CalibrationDetail detail);

// Leaves the statistics in the set's calibrator.
void calibrate(Step& step, const ImportedModel& model, CalibrationSet& set, CalibrationDetail detail,
               int threads);

}  // namespace edgewise
