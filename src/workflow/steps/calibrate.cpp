#include "workflow/steps/calibrate.h"

#include "compiler/quant/float_recipes.h"
#include "evaluation/data/sampling.h"
#include "evaluation/inference/calibration.h"
#include "evaluation/tasks/task.h"
#include "workflow/steps/samples.h"

namespace edgewise {
namespace {

CacheKey calibration_key(const ImportedModel& model, const CalibrationSet& set, CalibrationDetail detail) {
  CacheKey key("calibrate");
  set.add_to_key(key.add("model", model.key).add("moments", "{}", detail == CalibrationDetail::kMoments));
  return key;
}

}  // namespace

Result<CalibrationSet> CalibrationSet::open(const Config& config, const ModelPorts& ports,
                                            const TestSet* scored) {
  const ScoringOptions& scoring = config.scoring;
  const Path& given = config.quantize.calibration;
  CalibrationSet set;
  set.path_ = given.empty() ? scoring.data.path : given;
  set.is_saved_ = Calibrator::is_saved(given);
  set.max_samples_ = config.quantize.calibration_samples;
  set.seed_ = scoring.seed;
  if (set.is_saved_ || set.path_.empty()) return set;

  if (given.empty()) {
    // Holding samples back would make the score differ from `eval`'s, so only those that --limit leaves
    // over are preferred. Any overlap is reported.
    const std::vector<int64_t> unscored = other_indices(scored->whole->size(), scored->chosen);
    set.is_scored_data_ = std::ssize(unscored) < set.max_samples_;
    set.candidates_ = {set.is_scored_data_ ? scored->whole : subset(scored->whole, unscored),
                       scored->loader.input_spec};
  } else {
    // With nothing to score, --labels is a list that names the calibration images.
    const DataSource source{.path = given,
                            .labels = scored ? Path() : scoring.data.labels,
                            .wants_labels = false,
                            .prefers_training = true};
    set.candidates_ = EW_TRY(open_data(source, ports, scoring.preprocess, scoring.task).about("calib"));
    std::error_code unknown;
    set.is_scored_data_ = scored && std::filesystem::equivalent(given, scoring.data.path, unknown) &&
                          set.candidates_.dataset->size() == scored->whole->size();
  }
  set.selected_ = {at_most(set.candidates_.dataset, set.max_samples_, set.seed_), set.candidates_.input_spec};
  return set;
}

void CalibrationSet::exclude_held_out(const SearchSets& sets) {
  if (is_saved_) return;
  DataLoader samples = selected_;
  if (is_scored_data_) samples.dataset = at_most(sets.searched.dataset, max_samples_, seed_);
  samples = sets.without_held_out(samples);
  if (samples.dataset == selected_.dataset) return;
  selected_ = std::move(samples);
  readable_.reset();
  calibrator_.reset();
}

Result<void> CalibrationSet::hash(const Progress& progress) {
  if (is_saved_) key_ = Hash::of(EW_TRY(FileBytes::open(path_)).bytes());
  if (selected_.dataset) key_ = hash_samples(*selected_.dataset, progress);
  return {};
}

void CalibrationSet::add_to_key(CacheKey& key) const {
  if (exists())
    key.add("calibration", "{}, {}", key_.name(), is_saved_ ? "saved" : selected_.input_spec.describe());
}

Result<CalibrationSummary> CalibrationSet::read(const Progress& progress) {
  if (is_saved_) {
    if (!calibrator_)
      calibrator_ = std::make_shared<Calibrator>(EW_TRY(Calibrator::load(path_).about("calib")));
    return CalibrationSummary{.source = path_, .samples = calibrator_->data().samples};
  }
  if (!readable_)
    readable_ =
        EW_TRY(ReadableSamples::of(selected_, "reading calibration samples", progress).about("calib"));
  return CalibrationSummary{.source = path_,
                            .preprocess = selected_.input_spec.preprocess,
                            .samples = readable_->loader.dataset->size(),
                            .skipped = readable_->skipped};
}

Result<Calibrator*> CalibrationSet::calibrator(int threads, const Progress& progress) {
  EW_TRY(read(progress));
  if (!calibrator_)
    calibrator_ = std::make_shared<Calibrator>(calibration_data(*readable_), CalibrationDetail::kRanges,
                                               threads, progress);
  return calibrator_.get();
}

bool is_calibration_cached(const StepCache& cache, const ImportedModel& model, const CalibrationSet& set,
                           CalibrationDetail detail) {
  return cache.read(calibration_key(model, set, detail).key()) ||
         cache.read(calibration_key(model, set, CalibrationDetail::kMoments).key());
}

void calibrate(Step& step, const ImportedModel& model, CalibrationSet& set, CalibrationDetail detail,
               int threads) {
  const auto load = [&](const Hash& statistics) {
    const std::optional<FileBytes> file = step.cache().read_file(statistics);
    if (!file || step.is_dry_run()) return file.has_value();
    const Result<Calibrator*> calibrator = set.calibrator(threads, step.progress());
    return calibrator.ok() && (*calibrator)->load_statistics(file->bytes()).ok();
  };
  // Statistics with moments hold the ranges too.
  for (const CalibrationDetail sufficient : {detail, CalibrationDetail::kMoments})
    step.load_cached<Hash>(calibration_key(model, set, sufficient), load);

  step.run<Hash>(calibration_key(model, set, detail), [&]() -> Result<Hash> {
    Calibrator& calibrator = *EW_TRY(set.calibrator(threads, step.progress()));
    EW_TRY(calibrator.statistics_of(EW_TRY(float_baseline(model.graph)), detail));
    return step.cache().write_file(calibrator.serialize());
  });
}

}  // namespace edgewise
