#include "sweep/sweep.h"

#include <algorithm>
#include <new>

#include "base/cpu.h"
#include "data/sampling.h"
#include "measure/parallel.h"
#include "sweep/variant.h"

namespace edgewise {
namespace {

Result<std::vector<const Recipe*>> choose_recipes(const std::vector<std::string>& names) {
  std::vector<const Recipe*> chosen;
  for (const Recipe& recipe : names.empty() ? recipes() : recipes().first(1)) chosen.push_back(&recipe);
  for (const std::string& name : names) {
    const Recipe* recipe = EW_TRY(find_recipe(name));
    if (std::find(chosen.begin(), chosen.end(), recipe) == chosen.end()) chosen.push_back(recipe);
  }
  return chosen;
}

// All variants are built, then scored, and then timed, so nothing of ours competes with a timing.
class Sweep {
 public:
  Sweep(const Model& model, std::span<const Target> targets, const SweepOptions& options)
      : model_(model), targets_(targets), backend_(*targets[0].backend), options_(options) {}

  Result<SweepResults> run() {
    recipes_ = EW_TRY(choose_recipes(options_.recipes));
    EW_TRY(open_data());
    EW_TRY(protect_inputs());
    source_ = EW_TRY(VariantSource::of(model_, options_.import));
    results_.preprocess = EW_TRY(preprocess_for(source_.graph.input_ports(), options_.preprocess));
    EW_TRY(check_classifier(source_.graph.input_ports(), source_.graph.output_ports(), *scored_));
    if (std::any_of(recipes_.begin(), recipes_.end(), [](const Recipe* r) { return r->needs_calibration; })) {
      EW_TRY(prepare_calibration_samples());
    }

    for (const Target& target : targets_) {
      for (const Recipe* recipe : recipes_) results_.variants.push_back({std::string(recipe->name), target});
    }
    EW_TRY(options_.save(results_));
    for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
      build(recipe);
      EW_TRY(options_.save(results_));
    }
    std::deque<Journal> journals =
        journals_for("sweep", model_.name(), *scored_, results_.preprocess, targets_);
    EW_TRY(on_each_target([&](size_t target) { return score(target, journals[target]); }));
    for (size_t variant = 0; variant < built_.size(); ++variant)
      EW_TRY(on_each_target([&](size_t target) { return time(target, variant); }));
    const auto lost_its_device = [](const VariantResult& r) {
      return r.failure && r.failure->kind() == ErrorKind::kDevice;
    };
    if (std::ranges::none_of(results_.variants, lost_its_device))
      std::ranges::for_each(journals, &Journal::discard);
    return results_;
  }

 private:
  Path variant_path(const Recipe& recipe, std::string_view extension) const {
    return options_.folder / fmt::format("{}.{}{}", model_.path().stem().string(), recipe.name, extension);
  }

  Result<void> open_data() {
    data_ = EW_TRY(open_dataset(options_.data));
    EW_TRY(require_labels(*data_, options_.data));
    const std::vector<int64_t> scored = sample_indices(data_->size(), options_.limit);
    scored_ = subset(data_, scored);
    if (!options_.calibration.empty()) {
      calibration_pool_ = EW_TRY(open_dataset({options_.calibration}));
      return {};
    }
    // Holding samples back would make the score differ from `eval`'s, so only those that a limit leaves over
    // are preferred. Any overlap is reported.
    std::vector<int64_t> unscored = other_indices(data_->size(), scored);
    const bool enough = std::ssize(unscored) >= options_.calibration_samples;
    calibration_pool_ = enough ? subset(data_, std::move(unscored)) : data_;
    return {};
  }

  Result<void> protect_inputs() const {
    std::vector<Path> inputs = options_.other_inputs;
    for (const auto& files : {model_.files(), data_->files(), calibration_pool_->files()}) {
      inputs.insert(inputs.end(), files.begin(), files.end());
    }
    for (const Recipe* recipe : recipes_) {
      EW_TRY(refuse_overwrite(variant_path(*recipe, ".onnx"), inputs));
      EW_TRY(refuse_overwrite(variant_path(*recipe, backend_.extension), inputs));
    }
    return refuse_overwrite(results_.file, inputs);
  }

  Result<void> prepare_calibration_samples() {
    const CalibrationSet set =
        EW_TRY(prepare_calibration(at_most(calibration_pool_, options_.calibration_samples),
                                   source_.graph.input_ports(), results_.preprocess, options_.progress));
    calibration_ = set.data;
    ThreadPool pool(available_cores());
    results_.calibration = {options_.calibration.empty() ? options_.data.path : options_.calibration,
                            set.samples->size(), set.skipped,
                            count_overlap(*set.samples, *scored_, pool, options_.progress)};
    return {};
  }

  VariantResult& row_of(size_t target, size_t recipe) {
    return results_.variants[target * recipes_.size() + recipe];
  }

  Progress progress_of(std::string_view subject) const {
    return [this, subject](std::string_view activity, int64_t done, int64_t total) {
      options_.progress(fmt::format("{}: {}", subject, activity), done, total);
    };
  }

  template <class Work>
  Result<void> on_each_target(const Work& work) {
    std::vector<Result<void>> outcomes(targets_.size());
    in_parallel(targets_.size(), [&](size_t target) { outcomes[target] = work(target); });
    for (const Result<void>& outcome : outcomes) EW_TRY(outcome);
    return {};
  }

  void build(size_t recipe) {
    VariantResult& row = row_of(0, recipe);
    try {
      Result<Artifact> artifact = build_variant(*recipes_[recipe], row, progress_of(recipes_[recipe]->name));
      if (artifact.ok()) {
        built_.push_back(recipe);
        artifacts_.push_back(artifact.take());
      } else {
        row.failure = artifact.error();
      }
    } catch (const std::bad_alloc&) {
      row.failure = device_failure("this machine ran out of memory");
    }
    for (size_t target = 1; target < targets_.size(); ++target)
      (row_of(target, recipe) = row).target = targets_[target];
  }

  Result<void> score(size_t target, Journal& journal) {
    const FeedOptions feed{*scored_, results_.preprocess, journal,
                           progress_of(targets_[target].device->name()), std::ssize(targets_)};
    std::vector<Result<Evaluation>> evaluations = evaluate_classifiers(targets_[target], artifacts_, feed);
    const std::lock_guard lock(mutex_);
    const std::optional<Evaluation>& baseline = row_of(target, 0).evaluation;
    for (size_t variant = 0; variant < built_.size(); ++variant) {
      VariantResult& row = row_of(target, built_[variant]);
      if (!evaluations[variant].ok()) {
        row.failure = evaluations[variant].error();
        continue;
      }
      row.evaluation = evaluations[variant].take();
      if (!baseline) continue;
      const Estimate change =
          built_[variant] == 0 ? Estimate{} : row.evaluation->score.change_from(baseline->score, 1);
      row.verdict = Verdict::of(change, options_.max_drop_points);
    }
    return options_.save(results_);
  }

  Result<void> time(size_t target, size_t variant) {
    VariantResult& row = row_of(target, built_[variant]);
    if (row.failure || row.target.device->is_emulated()) return {};
    Target timed = row.target;
    for (const std::shared_ptr<Device>& twin : timed.twins) {
      if (!timed.device->check_not_lost().ok()) timed.device = twin;
    }
    Result<Speed> speed =
        measure_speed({timed, artifacts_[variant]}, options_.timing, progress_of(row.recipe));
    const std::lock_guard lock(mutex_);
    if (timed.device != row.target.device) row.notes.push_back("it was timed on " + timed.device->name());
    if (speed.ok()) {
      row.speed = speed.take();
    } else {
      row.failure = speed.error();
    }
    return options_.save(results_);
  }

  // Each stage reads the file that the one before wrote, so what is measured is what the user will ship.
  Result<Artifact> build_variant(const Recipe& recipe, VariantResult& row, const Progress& progress) const {
    const Path model_path = variant_path(recipe, ".onnx");
    row.model_bytes =
        EW_TRY(source_.write_variant(recipe, {calibration_, available_cores(), progress}, model_path));
    row.model = model_path;

    const Path artifact_path = variant_path(recipe, backend_.extension);
    const Artifact built =
        EW_TRY(backend_.build(EW_TRY(Model::open(model_path)), {source_.variant_import()}));
    EW_TRY(write_file(artifact_path, built.file.bytes()));
    row.artifact = artifact_path;
    row.artifact_bytes = std::ssize(built.file.bytes());
    row.notes = source_.notes();
    row.notes.insert(row.notes.end(), built.notes.begin(), built.notes.end());
    return backend_.open_artifact(EW_TRY(FileBytes::open(artifact_path)))
        .within("{}", artifact_path.string());
  }

  const Model& model_;
  std::span<const Target> targets_;
  const Backend& backend_;
  const SweepOptions& options_;
  std::vector<const Recipe*> recipes_;
  DatasetPtr data_, scored_, calibration_pool_;
  VariantSource source_;
  CalibrationData calibration_;
  std::vector<size_t> built_;  // the recipe of each artifact
  std::vector<Artifact> artifacts_;
  std::mutex mutex_;  // for the results, which each device's thread saves as it goes
  SweepResults results_{.model = model_.name(),
                        .data = options_.data.path,
                        .file = options_.folder / "results.json",
                        .max_drop_points = options_.max_drop_points,
                        .targets = {targets_.begin(), targets_.end()}};
};

}  // namespace

Result<SweepResults> run_sweep(const Model& model, std::span<const Target> targets,
                               const SweepOptions& options) {
  return Sweep(model, targets, options).run();
}

}  // namespace edgewise
