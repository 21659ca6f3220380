#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/recipe_flags.h"
#include "cli/shared_flags.h"
#include "evaluation/data/sampling.h"
#include "targets/backends/backend.h"
#include "workflow/search/search.h"
#include "workflow/sweep/validation.h"
#include "workflow/sweep/variant.h"

namespace edgewise::cli {
namespace {

bool is_same_place(const Path& a, const Path& b) {
  std::error_code unknown;
  const auto resolved = [&](const Path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, unknown), unknown) / "";
  };
  return resolved(a) == resolved(b);
}

class QuantizeCommand : public Command {
 public:
  Help help() const override {
    return {"quantize", "Write one variant of a model as standard ONNX",
            "edgewise quantize model.onnx --recipe int8 --calib train/ --preprocess imagenet -o int8.onnx"};
  }

  bool is_heavy() const override { return true; }

  void declare(Flags& flags) override {
    model_.declare_path(flags, /*required=*/false);
    flags.toggle("--list", "List the recipes and stop", list_);
    flags.text({"--recipe", "NAME", "Which variant to make"}, recipe_name_);
    flags.text({"-o,--output", "FILE", "The ONNX file to write"}, output_);
    recipe_flags_.declare_inputs(flags,
                                 "Samples to calibrate on, in any form that eval takes; or a saved file");
    flags.text({"--save-calib", "FILE", "Save what calibration finds, for any recipe to take as --calib"},
               saved_);
    flags.integer({"--threads", "N", "Default: all cores; it never changes the result"}, threads_, 1,
                  runner::kMaxThreads);
    flags.group("What auto is scored on (default: the samples of --calib)");
    scoring_.declare_data(flags, ScoringFlags::Role::kForSearch);
    recipe_flags_.declare_options(flags);
    scoring_.declare_options(flags);
    model_.declare_options(flags);
  }

  Result<Outcome> run(Console& console) override {
    if (list_) return console.print(RecipeList{recipes()});
    scoring_options_ = scoring_.options();
    EW_TRY(read_flags());
    options_.progress = console.progress();
    const OpenedModel opened = EW_TRY(model_.open(reference_backend()));
    EW_TRY(protect(opened.files));
    source_ = EW_TRY(VariantSource::of(*opened.model, opened.options.import));
    source_.always_external = recipe_flags_.external_data;
    results_ = {.model = opened.path,
                .output = output_,
                .recipe = recipe_name_,
                .target = options_.target->name,
                .saved_calibration = saved_};

    if (recipe_ && recipe_->searches) EW_TRY(open_search_sets());
    EW_TRY(open_calibrator());
    if (!saved_.empty()) {
      EW_TRY(calibrate_for_every_recipe(source_.graph, options_));
      EW_TRY(calibrator_->save(saved_));
    }
    if (recipe_) EW_TRY(write_variant());
    EW_TRY(console.print(results_));
    return results_.search && !results_.search->verdict.within_budget ? Outcome::kThresholdMissed
                                                                      : Outcome::kDone;
  }

 private:
  Result<void> read_flags() {
    const bool only_calibrates = !saved_.empty() && recipe_name_.empty() && output_.empty();
    if (!model_.has_path() || (!only_calibrates && (recipe_name_.empty() || output_.empty())))
      return invalid("MODEL, --recipe and --output are required").hint("see edgewise quantize --help");
    options_ = EW_TRY(recipe_flags_.options());
    options_.threads = static_cast<int>(threads_.value_or(options_.threads));
    budget_ = EW_TRY(recipe_flags_.budget());
    if (!only_calibrates) recipe_ = EW_TRY(find_recipe(recipe_name_));
    if (recipe_) EW_TRY(check_suits(*recipe_, *options_.target));
    if (recipe_) EW_TRY(recipe_flags_.suit(*recipe_));

    const DataSource& data = scoring_options_.data;
    if (!(recipe_ && recipe_->searches) &&
        (recipe_flags_.has_budget() || !data.path.empty() || scoring_options_.limit))
      return invalid("--max-drop, --keep, --data and --limit are for --recipe auto")
          .hint("other recipes take --calib and --calib-samples");
    if (!recipe_flags_.calibration.empty() || !data.path.empty()) return {};
    if (!data.labels.empty()) return invalid("--labels names the images of --calib").hint("give --calib too");
    if (!saved_.empty())
      return invalid("--save-calib needs samples to calibrate on").hint("give them with --calib");
    if (recipe_->needs_calibration())
      return invalid("recipe '{}' needs samples to calibrate on", recipe_name_)
          .hint("give them with --calib");
    return {};
  }

  Result<void> protect(const std::vector<Path>& inputs) const {
    if (!saved_.empty()) EW_TRY(check_output(saved_, inputs));
    if (output_.empty()) return {};
    if (!saved_.empty() && is_same_place(output_, saved_))
      return invalid("--output and --save-calib name one file");
    EW_TRY(check_output(output_, inputs));
    return refuse_overwrite(VariantSource::data_path(output_), inputs);
  }

  Result<void> open_search_sets() {
    ScoringOptions options = scoring_options_;
    if (options.data.path.empty()) options.data.path = recipe_flags_.calibration;
    if (Calibrator::is_saved(options.data.path))
      return invalid("auto needs samples to score").hint("give them with --data");
    const TestSet set = EW_TRY(TestSet::open(options, source_.ports()));
    if (!set.has_metric()) return lacks_task_metric().within("auto");
    EW_TRY(protect(files_read(*set.whole, options.preprocess, options.data.classes_file)));
    scoring_options_.task = set.task;
    sets_ = EW_TRY(SearchSets::of(set.loader, options.seed));
    return {};
  }

  // Where one set serves for everything, calibration keeps off the half that confirms.
  Result<DataLoader> open_samples() {
    const Path path = recipe_flags_.calibration;
    const ScoringOptions& scoring = scoring_options_;
    if (sets_ && (path.empty() || scoring.data.path.empty() || is_same_place(path, scoring.data.path)))
      return validated_ = sets_->searched;
    const DataSource source{.path = path,
                            .labels = sets_ ? Path() : scoring.data.labels,
                            .wants_labels = false,
                            .prefers_training = true};
    // A recipe that does not calibrate needs no preprocessing, though it is validated on the samples if it
    // has one.
    const bool is_used = !recipe_ || recipe_->uses_calibration() || !saved_.empty();
    const bool lacks_preprocessing =
        !is_used && scoring.preprocess.preset.empty() && scoring.task.decoder.name.empty();
    const DataLoader all =
        EW_TRY(open_data(source, source_.ports(),
                         lacks_preprocessing ? PreprocessOptions{"raw"} : scoring.preprocess, scoring.task));

    if (!all.input_spec.preprocess && !sets_) EW_TRY(refuse_preprocessing(scoring.preprocess, path));
    EW_TRY(protect(files_read(*all.dataset, scoring.preprocess, scoring.data.classes_file)));
    if (!lacks_preprocessing || !all.input_spec.preprocess) validated_ = all;
    return is_used ? all : DataLoader{};
  }

  Result<void> open_calibrator() {
    const Path path =
        recipe_flags_.calibration.empty() ? scoring_options_.data.path : Path(recipe_flags_.calibration);
    if (path.empty()) return {};
    if (Calibrator::is_saved(path)) {
      EW_TRY(protect({path}));
      options_.calibrator = &calibrator_.emplace(EW_TRY(Calibrator::load(path)));
      results_.calibration = {.source = path, .samples = calibrator_->data().samples};
      return {};
    }
    DataLoader loader = EW_TRY(open_samples());
    if (!loader.dataset) return {};
    loader.dataset = at_most(loader.dataset, recipe_flags_.calibration_samples(), scoring_options_.seed);
    if (sets_) loader = sets_->without_held_out(loader);
    const ReadableSamples samples = EW_TRY(read_calibration_samples(loader, options_.progress));
    options_.calibrator =
        &calibrator_.emplace(calibration_data(samples), Depth::kRanges, options_.threads, options_.progress);
    results_.calibration = {path, loader.input_spec.preprocess, samples.loader.dataset->size(),
                            samples.skipped};
    return {};
  }

  Result<Variant> make_variant() {
    if (!recipe_->searches) return apply_recipe(*recipe_, source_.graph, options_);
    const Target host = EW_TRY(Target::host());
    Found found = EW_TRY(
        search_for_budget({source_.graph, *recipe_, options_, *sets_, scoring_options_.task, budget_, host}));
    results_.search = found.search;
    return std::move(found.variant);
  }

  Result<void> write_variant() {
    const Variant variant = EW_TRY(make_variant());
    results_.bytes = EW_TRY(source_.write(variant.graph, output_));
    results_.notes = variant.notes;
    results_.coverage = Coverage::of(variant.graph);
    const bool has_lost_samples = calibrator_ && !validated_.dataset;
    calibrator_.reset();
    if (has_lost_samples) {
      results_.notes.emplace_back(
          "a saved calibration has no samples to check the outputs on; use validate or eval");
    } else if (recipe_->scheme.weights != Numbers::kFloat32) {
      Result<Validation> validation = validate();
      if (validation.ok()) results_.validation = validation.take();
      if (!validation.ok())
        results_.notes.push_back("its outputs were not validated: " + validation.error().message());
    }
    return {};
  }

  // Just as `validate OUTPUT --against MODEL --data CALIB` would.
  Result<Validation> validate() const {
    const DataLoader some{validated_.dataset ? at_most(validated_.dataset, kVariantTestInputs) : nullptr,
                          validated_.input_spec};
    TestInputs test_inputs =
        some.dataset ? TestInputs::from(EW_TRY(ReadableSamples::of(some, "reading samples", ignore_progress)))
                     : EW_TRY(TestInputs::random(source_.graph.input_ports(), kFewTestInputs, {}));
    const Graph written = EW_TRY(source_.read(output_));
    Target host = EW_TRY(Target::host());
    host.load_options.use_cache = false;
    return EW_TRY(FloatReference::of(source_.graph, std::move(test_inputs)))
        ->validate(host, EW_TRY(plan_of(written)), written, {}, options_.progress);
  }

  ModelFlags model_{ModelFlags::Takes::kOnnx};
  RecipeFlags recipe_flags_;
  ScoringFlags scoring_;
  bool list_ = false;
  std::string recipe_name_, output_, saved_;
  std::optional<int64_t> threads_;

  const Recipe* recipe_ = nullptr;  // null where it only calibrates
  RecipeOptions options_;
  ScoringOptions scoring_options_;
  Budget budget_;
  VariantSource source_;
  std::optional<SearchSets> sets_;
  std::optional<Calibrator> calibrator_;
  DataLoader validated_;  // its dataset may be null
  QuantizeResults results_;
};

}  // namespace

std::unique_ptr<Command> quantize_command() { return std::make_unique<QuantizeCommand>(); }

}  // namespace edgewise::cli
