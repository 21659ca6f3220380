#include "workflow/steps/samples.h"

#include <fmt/format.h>

#include "evaluation/data/sampling.h"
#include "evaluation/tasks/task.h"
#include "workflow/results/records.h"

namespace edgewise {

Hash hash_samples(const Dataset& dataset, const Progress& progress) {
  constexpr int64_t kSamplesPerReport = 1024;
  std::vector<uint64_t> hashes(dataset.size());
  ThreadPool pool(available_cores());
  for (int64_t first = 0; first < dataset.size(); first += kSamplesPerReport) {
    const int64_t count = std::min(kSamplesPerReport, dataset.size() - first);
    pool.for_each(count,
                  [&](int64_t i, int /*thread*/) { hashes[first + i] = dataset.stored_hash(first + i); });
    progress("hashing the samples", first + count, dataset.size());
  }
  return Hash::of(std::as_bytes(std::span(hashes)));
}

Hash hash_samples_and_labels(const Dataset& dataset, const Progress& progress) {
  return Hash::of(Serializer::encode(std::pair(hash_samples(dataset, progress), dataset.ground_truth)));
}

Result<Samples> Samples::open(const Config& config, const ImportedModel& model, bool calibrates,
                              int64_t max_test_inputs) {
  Samples samples(config, model);
  const ScoringOptions& scoring = config.scoring;
  std::optional<TestSet>& scored = samples.scored;
  if (!scoring.data.path.empty()) scored = EW_TRY(TestSet::open(scoring, model.ports()).about("data"));
  samples.calibration = EW_TRY(CalibrationSet::open(config, model.ports(), scored ? &*scored : nullptr));
  const DataLoader pool = samples.calibration.candidates(), &data = scored ? scored->loader : pool;
  samples.opened_ = {scored ? scored->whole : nullptr, pool.dataset};
  if (data.dataset && !data.input_spec.preprocess && !pool.input_spec.preprocess)
    EW_TRY(
        refuse_preprocessing(scoring.preprocess, scored ? scoring.data.path : config.quantize.calibration));
  if (!calibrates) samples.calibration = {};

  // An output that no metric reads has only validation to judge it, so validation then gets all the samples.
  if (scored && (!scored->has_metric() || !scored->protocol.unscored_outputs.empty())) {
    samples.validated_ = data;
  } else if (data.dataset && model.sample.empty()) {
    samples.validated_ = {at_most(data.dataset, scored ? kVariantTestInputs : max_test_inputs, scoring.seed),
                          data.input_spec};
  }
  return samples;
}

std::optional<Normalization> Samples::normalization() const {
  return (scored ? scored->loader : calibration.candidates()).input_spec.layout().normalization;
}

std::vector<Path> Samples::files() const {
  std::vector<Path> paths = {config_->quantize.calibration};
  for (const DatasetPtr& dataset : opened_) {
    if (dataset)
      std::ranges::copy(files_read(*dataset, config_->scoring.preprocess, config_->scoring.data.classes_file),
                        std::back_inserter(paths));
  }
  return paths;
}

Result<void> Samples::hash(const Progress& progress, std::optional<Hash> scored_key) {
  if (scored_key) {
    scored_key_ = *scored_key;
  } else if (scored) {
    scored_key_ = hash_samples_and_labels(*scored->loader.dataset, progress);
  }
  test_inputs_key_ = validated_.dataset ? hash_samples(*validated_.dataset, progress)
                                        : Hash::of(Serializer::encode(model_->sample));
  return calibration.hash(progress);
}

void Samples::add_scoring_to_key(CacheKey& key) const {
  key.add("data", "{}, {} samples", scored_key_.name(), scored->loader.dataset->size())
      .add("unmatched", "{:?}", fmt::join(scored->whole->warnings, " "))
      .add("inputs", "{}", scored->loader.input_spec.describe())
      .add("task", "{} {}", scored->protocol.task, scored->protocol.task_settings)
      .add("classes", "{:?}", fmt::join(scored->task.mapping.flags(), " "));
}

void Samples::add_test_inputs_to_key(CacheKey& key) const {
  key.add("test inputs", "{}, {}", test_inputs_key_.name(),
          validated_.dataset ? validated_.input_spec.describe()
                             : fmt::format("seed {}, range [{}]", config_->scoring.seed,
                                           fmt::join(config_->input_range, ",")));
}

Result<SearchSets> Samples::search_sets() const {
  if (!scored) return invalid("auto needs samples to score").hint("give them with --data");
  if (!has_metric()) return lacks_task_metric().within("auto");
  return SearchSets::of(scored->loader, config_->scoring.seed);
}

Result<TestInputs> Samples::test_inputs() const {
  if (validated_.dataset)
    return TestInputs::from(EW_TRY(ReadableSamples::of(validated_, "reading samples", ignore_progress)));
  if (!model_->sample.empty()) return TestInputs::given(model_->sample);
  return TestInputs::random(model_->graph.input_ports(), kFewTestInputs, config_->random_inputs());
}

Result<CalibrationSummary> Samples::read_calibration(bool is_for_search, StepCache& cache,
                                                     const Progress& progress) {
  CalibrationSummary summary = EW_TRY(calibration.read(progress));
  if (!scored || !calibration.samples().dataset) return summary;

  // Counting decodes every sample, so the counts are cached.
  CacheKey key("overlap");
  key.add("scored", scored_key_).add("calibration", calibration.key());
  if (is_for_search)
    key.add("search", "seed {}, {} samples of {}", config_->scoring.seed,
            config_->quantize.calibration_samples, summary.source.string());
  auto counts = cache.read_record<std::pair<int64_t, int64_t>>(key.key());
  if (!counts) {
    CalibrationSet used = calibration;
    if (is_for_search) used.exclude_held_out(EW_TRY(search_sets()));
    const int64_t samples = EW_TRY(used.read(progress)).samples;
    ThreadPool pool(available_cores());
    counts = {samples, count_overlap(*used.samples().dataset, *scored->loader.dataset, pool, progress)};
    cache.write(key.key(), Serializer::encode(*counts));
  }
  std::tie(summary.samples, summary.overlap) = *counts;
  return summary;
}

}  // namespace edgewise
