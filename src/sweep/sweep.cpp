#include "sweep/sweep.h"

#include <algorithm>
#include <new>

#include "base/cpu.h"
#include "data/sampling.h"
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

// One thing happens at a time, so nothing of ours competes with a timing.
class Sweep {
 public:
  Sweep(const Model& model, const Target& target, const SweepOptions& options)
      : model_(model), target_(target), options_(options) {}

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

    for (const Recipe* recipe : recipes_) results_.variants.push_back({std::string(recipe->name), target_});
    EW_TRY(options_.save(results_));
    for (size_t i = 0; i < recipes_.size(); ++i) {
      const Result<void> outcome = try_variant(*recipes_[i], results_.variants[i]);
      if (!outcome.ok()) results_.variants[i].failure = outcome.error();
      EW_TRY(options_.save(results_));
    }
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
      EW_TRY(refuse_overwrite(variant_path(*recipe, target_.backend->extension), inputs));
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

  Result<void> try_variant(const Recipe& recipe, VariantResult& row) {
    const Progress progress = [&](std::string_view activity, int64_t done, int64_t total) {
      options_.progress(fmt::format("{}: {}", recipe.name, activity), done, total);
    };
    try {
      const Artifact artifact = EW_TRY(build_variant(recipe, row, progress));
      row.evaluation =
          EW_TRY(evaluate_classifier(target_, artifact, *scored_, results_.preprocess, progress));
      row.verdict = judge(row);
      if (!target_.device->is_emulated()) row.speed = EW_TRY(measure_speed(target_, artifact, {}, progress));
      return {};
    } catch (const std::bad_alloc&) {
      return device_failure("this machine ran out of memory");
    }
  }

  // Each stage reads the file that the one before wrote, so what is measured is what the user will ship.
  Result<Artifact> build_variant(const Recipe& recipe, VariantResult& row, const Progress& progress) const {
    const Backend& backend = *target_.backend;
    const Path model_path = variant_path(recipe, ".onnx");
    row.model_bytes =
        EW_TRY(source_.write_variant(recipe, {calibration_, available_cores(), progress}, model_path));
    row.model = model_path;

    const Path artifact_path = variant_path(recipe, backend.extension);
    const Artifact built = EW_TRY(backend.build(EW_TRY(Model::open(model_path)), {source_.variant_import()}));
    EW_TRY(write_file(artifact_path, built.file.bytes()));
    row.artifact = artifact_path;
    row.artifact_bytes = std::ssize(built.file.bytes());
    row.notes = source_.notes();
    row.notes.insert(row.notes.end(), built.notes.begin(), built.notes.end());
    return backend.open_artifact(EW_TRY(FileBytes::open(artifact_path))).within("{}", artifact_path.string());
  }

  std::optional<Verdict> judge(const VariantResult& row) const {
    const VariantResult& baseline = results_.variants.front();
    if (!baseline.evaluation) return std::nullopt;
    const Estimate change =
        &row == &baseline ? Estimate{} : row.evaluation->score.change_from(baseline.evaluation->score, 1);
    return Verdict::of(change, options_.max_drop_points);
  }

  const Model& model_;
  const Target& target_;
  const SweepOptions& options_;
  std::vector<const Recipe*> recipes_;
  DatasetPtr data_, scored_, calibration_pool_;
  VariantSource source_;
  CalibrationData calibration_;
  SweepResults results_{.model = model_.name(),
                        .data = options_.data.path,
                        .file = options_.folder / "results.json",
                        .max_drop_points = options_.max_drop_points};
};

}  // namespace

Result<SweepResults> run_sweep(const Model& model, const Target& target, const SweepOptions& options) {
  return Sweep(model, target, options).run();
}

}  // namespace edgewise
