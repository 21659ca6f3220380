#include "workflow/sweep/samples.h"

#include <fmt/format.h>

#include <numeric>

#include "base/cpu.h"
#include "evaluation/data/sampling.h"
#include "workflow/results/records.h"

namespace edgewise {
namespace {

Hash key_of_samples(const Dataset& dataset, const Progress& progress) {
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

}  // namespace

Result<SweepSamples> SweepSamples::open(const ModelRequest& request, const ImportedModel& source,
                                        bool calibrates) {
  SweepSamples samples(request, source);
  const ScoringOptions& scoring = request.scoring;
  const ModelPorts ports = source.variants.ports();
  if (!scoring.data.path.empty()) samples.scored_ = EW_TRY(TestSet::open(scoring, ports));
  EW_TRY(samples.draw_for_calibration(ports));

  const DataLoader& usual = samples.scored_ ? samples.scored_->loader : samples.drawn_;
  if (usual.dataset && !usual.input_spec.preprocess && !samples.drawn_.input_spec.preprocess)
    EW_TRY(
        refuse_preprocessing(scoring.preprocess, samples.scored_ ? scoring.data.path : request.calibration));
  // An output that no metric reads has only validation to judge it, so that gets all the samples.
  if (samples.scored_ && (!samples.has_metric() || !samples.scored_->method.unscored_outputs.empty())) {
    samples.probed_ = usual;
  } else if (usual.dataset && source.samples.empty()) {
    constexpr int64_t kMostOfTrainingSet = 10'000;
    samples.probed_ = {at_most(usual.dataset, samples.scored_ ? kVariantTestInputs : kMostOfTrainingSet),
                       usual.input_spec};
  }
  if (samples.drawn_.dataset)
    samples.drawn_.dataset = at_most(samples.drawn_.dataset, request.calibration_samples, scoring.seed);

  if (!calibrates) {
    samples.drawn_ = {};
    samples.is_saved_ = false;
  }
  return samples;
}

Result<void> SweepSamples::draw_for_calibration(const ModelPorts& ports) {
  const ScoringOptions& scoring = request_->scoring;
  is_saved_ = Calibrator::is_saved(request_->calibration);
  if (is_saved_ || (request_->calibration.empty() && !scored_)) return {};
  if (request_->calibration.empty()) {
    // Holding samples back would make the score differ from `eval`'s, so only those that a limit leaves over
    // are preferred. Any overlap is reported.
    std::vector<int64_t> unscored = other_indices(scored_->whole->size(), scored_->chosen);
    const bool enough = std::ssize(unscored) >= request_->calibration_samples;
    drawn_ = {enough ? subset(scored_->whole, std::move(unscored)) : scored_->whole,
              scored_->loader.input_spec};
  } else {
    const DataSource source{.path = request_->calibration, .wants_labels = false, .prefers_training = true};
    drawn_ = EW_TRY(open_data(source, ports, scoring.preprocess, scoring.task));
  }
  return {};
}

std::optional<Normalization> SweepSamples::normalization() const {
  return (scored_ ? scored_->loader : drawn_).input_spec.layout().normalization;
}

std::vector<Path> SweepSamples::files() const {
  std::vector<Path> paths = {request_->calibration};
  for (const DatasetPtr& dataset : {scored_ ? scored_->whole : nullptr, drawn_.dataset}) {
    if (!dataset) continue;
    const std::vector<Path> more =
        files_read(*dataset, request_->scoring.preprocess, request_->scoring.data.classes_file);
    paths.insert(paths.end(), more.begin(), more.end());
  }
  return paths;
}

Hash SweepSamples::key_of_scored(int64_t first, int64_t end) const {
  const DatasetPtr& all = scored_->loader.dataset;
  std::vector<int64_t> indices(std::max<int64_t>(std::min(end, all->size()) - first, 0));
  std::iota(indices.begin(), indices.end(), first);
  return indices.empty() ? Hash() : key_of_samples(*subset(all, std::move(indices)), ignore_progress);
}

Result<void> SweepSamples::hash(const Progress& progress, std::optional<Hash> scored_key) {
  if (scored_key) {
    scored_key_ = *scored_key;
  } else if (scored_) {
    const Dataset& dataset = *scored_->loader.dataset;
    scored_key_ = Hash::of(Serializer::encode(std::pair(key_of_samples(dataset, progress), dataset.truth)));
  }
  if (is_saved_) calibration_key_ = Hash::of(EW_TRY(FileBytes::open(request_->calibration)).bytes());
  if (drawn_.dataset) calibration_key_ = key_of_samples(*drawn_.dataset, progress);
  test_inputs_key_ = probed_.dataset ? key_of_samples(*probed_.dataset, progress)
                                     : Hash::of(Serializer::encode(source_->samples));
  return {};
}

Result<CalibrationSummary> SweepSamples::read_for_calibration(StepCache& cache, const Progress& progress) {
  if (is_saved_) {
    saved_ = EW_TRY(Calibrator::load(request_->calibration));
    return CalibrationSummary{.source = request_->calibration, .samples = saved_->data().samples};
  }
  readable_ = EW_TRY(read_calibration_samples(drawn_, progress));
  CalibrationSummary summary{request_->calibration.empty() ? scored_->method.data : request_->calibration,
                             drawn_.input_spec.preprocess, readable_.loader.dataset->size(),
                             readable_.skipped};
  if (!scored_) return summary;
  // Counting decodes every sample.
  const Hash key = CacheKey("overlap").add("scored", scored_key_).add("calibration", calibration_key_).key();
  if (const auto known = Serializer::decode<int64_t>(cache.read(key).value_or(Bytes())); known.ok()) {
    summary.overlap = *known;
    return summary;
  }
  ThreadPool pool(available_cores());
  summary.overlap = count_overlap(*readable_.loader.dataset, *scored_->loader.dataset, pool, progress);
  cache.write(key, Serializer::encode(*summary.overlap));
  return summary;
}

Calibrator SweepSamples::take_calibrator(Depth depth, const Progress& progress) {
  if (saved_) return *std::exchange(saved_, std::nullopt);
  return {calibration_data(readable_), depth, available_cores(), progress};
}

std::optional<Calibrator> SweepSamples::calibrator_for(const SearchSets& sets,
                                                       const Progress& progress) const {
  if (is_saved_) return std::nullopt;
  const DataLoader apart = sets.without_held_out(readable_.loader);
  if (apart.dataset == readable_.loader.dataset) return std::nullopt;
  return Calibrator(calibration_data({apart}), Depth::kRanges, available_cores(), progress);
}

Result<TestInputs> SweepSamples::test_inputs() const {
  if (!probed_.dataset && !source_->samples.empty()) return TestInputs::given(source_->samples);
  if (!probed_.dataset)
    return TestInputs::random(source_->variants.graph.input_ports(), kFewTestInputs, request_->noise);
  return TestInputs::from(EW_TRY(ReadableSamples::of(probed_, "reading samples", ignore_progress)));
}

void SweepSamples::describe_scoring(CacheKey& cache_key) const {
  const TaskOptions& task = request_->scoring.task;

  cache_key.add("data", "{}, {} samples", scored_key_.name(), scored_->loader.dataset->size())
      .add("unmatched", "{:?}", fmt::join(scored_->whole->warnings, " "))
      .add("inputs", "{}", scored_->loader.input_spec.describe())
      .add("task", "{} {}", scored_->method.task, scored_->method.task_settings)
      .add("classes", "{:?}", fmt::join(task.mapping.flags(), " "));
}

void SweepSamples::describe_calibration(CacheKey& cache_key) const {
  if (calibrates())
    cache_key.add("calibration", "{}, {}", calibration_key_.name(),
                  is_saved_ ? "saved" : drawn_.input_spec.describe());
}

void SweepSamples::describe_test_inputs(CacheKey& cache_key) const {
  const auto [low, high] = request_->noise.range.value_or(std::pair(0, 0));
  cache_key.add("probes", "{}, {}", test_inputs_key_.name(),
                probed_.dataset ? probed_.input_spec.describe()
                                : fmt::format("seed {}, range {} {}", request_->noise.seed, low, high));
}

}  // namespace edgewise
