#include "evaluation/tasks/diagnosis.h"

#include <algorithm>

#include "evaluation/data/sampling.h"

namespace edgewise {
namespace {

// Every setting is tried on a few samples, and the best settings on more.
constexpr int64_t kFirstRoundSamples = 48, kSecondRoundSamples = 400;
constexpr size_t kFinalists = 3;

// The options that give `preprocess` with nothing left to a default.
PreprocessOptions spelled_out(const Preprocess& preprocess) {
  const Normalization& values = preprocess.normalization;
  const auto list = [&](const std::array<float, 3>& all) {
    return std::vector(all.begin(), all.begin() + preprocess.channels);
  };
  return {preprocess.preset,
          preprocess.resize > 0 ? std::optional(preprocess.resize) : std::nullopt,
          list(values.mean),
          list(values.deviation),
          values.bgr,
          std::string(name_of(preprocess.fit)),
          preprocess.fit == Fit::kLetterbox ? std::optional(preprocess.pad) : std::nullopt,
          std::string(name_of(preprocess.anchor)),
          std::string(name_of(preprocess.interpolation)),
          std::string(name_of(preprocess.rounding)),
          preprocess.exif};
}

std::vector<std::string> flags_of(const PreprocessOptions& options) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  const auto toggle = [&](const std::string& flag, std::optional<bool> value) {
    if (value) words.push_back(*value ? flag : flag + "=false");
  };
  add("--preprocess", options.preset);
  toggle("--bgr", options.bgr);
  add("--mean", fmt::to_string(fmt::join(options.mean, ",")));
  add("--std", fmt::to_string(fmt::join(options.deviation, ",")));
  add("--fit", options.fit);
  add("--resize", options.resize ? std::to_string(*options.resize) : "");
  add("--pad", options.pad ? std::to_string(*options.pad) : "");
  add("--anchor", options.anchor);
  add("--interpolation", options.interpolation);
  add("--rounding", options.rounding);
  toggle("--exif", options.exif);
  return words;
}

std::vector<std::string> differences(const Preprocess& wrong, const Preprocess& right) {
  Normalization before = wrong.normalization;
  const Normalization& after = right.normalization;
  std::vector<std::string> causes;
  if (before.bgr != after.bgr) {
    causes.emplace_back("the channel order");
    std::ranges::reverse(before.mean);
    std::ranges::reverse(before.deviation);
  }
  if (before.divisor != after.divisor) causes.emplace_back("the pixel scale");
  if (before.mean != after.mean || before.deviation != after.deviation)
    causes.emplace_back("the mean or deviation");
  if (wrong.fit != right.fit || wrong.resize != right.resize) causes.emplace_back("the resizing");
  return causes;
}

class SettingsSearch {
 public:
  SettingsSearch(const EvaluatedModel& model, const Progress& progress)
      : model_(model), progress_(progress) {}

  Result<Diagnosis> run() {
    const auto [few, more] = diagnosis_samples(model_.set);
    std::vector<InputSpec> input_specs = common_input_specs();
    std::vector<Candidate> candidates = EW_TRY(try_all(input_specs, few));
    input_specs = {loader_.input_spec};
    for (size_t i = 0; i < candidates.size() && input_specs.size() <= kFinalists; ++i)
      add_new(input_specs, candidates[i].input_spec);
    for (size_t i = 0, finalists = input_specs.size(); i < finalists && input_specs[i].preprocess; ++i)
      add_resizings(input_specs, Preprocess(*input_specs[i].preprocess), i <= 1);
    const int64_t tried = std::ssize(candidates);
    candidates = EW_TRY(try_all(input_specs, more));

    const Candidate &best = candidates[0], &given = *std::ranges::find(candidates, 0, &Candidate::changes);
    Diagnosis diagnosis{given.evaluation.samples, tried};
    const Metric& metric = best.evaluation.primary();
    const std::optional<Estimate> change = metric.change_from(given.evaluation.primary());
    if (change && metric.gain(*change).low > 0 && !best.evaluation.is_near_chance)
      diagnosis.fix = fix_from(best, given);
    return diagnosis;
  }

 private:
  struct Candidate {
    InputSpec input_spec;
    Evaluation evaluation;
    int changes;  // how many settings differ from the given ones

    // Each change costs half a point, so that the simplest of equally good settings wins.
    double rank_score() const {
      const Metric& metric = evaluation.primary();
      return std::isnan(metric.value) ? -INFINITY
                                      : metric.gain(metric.value) * metric.display_scale() - 0.5 * changes;
    }
  };

  Result<InputSpec> input_spec_with(const PreprocessOptions& options) const {
    InputSpec input_spec = EW_TRY(image_input_spec(*loader_.dataset, loader_.input_spec.inputs, options,
                                                   EW_TRY(default_preprocessing(model_.set.task))));
    input_spec.class_names = loader_.input_spec.class_names;
    return input_spec;
  }

  static void add_new(std::vector<InputSpec>& input_specs, const Result<InputSpec>& input_spec) {
    if (input_spec.ok() && std::ranges::count(input_specs, input_spec->describe(), &InputSpec::describe) == 0)
      input_specs.push_back(*input_spec);
  }

  // The wrong preset may have brought the wrong resizing with it, and small images are often not cropped at
  // all.
  void add_resizings(std::vector<InputSpec>& input_specs, const Preprocess& preprocess,
                     bool is_likely) const {
    PreprocessOptions options = spelled_out(preprocess);
    options = {
        .preset = options.preset, .mean = options.mean, .deviation = options.deviation, .bgr = options.bgr};
    add_new(input_specs, input_spec_with(options));
    options.fit = "stretch";
    if (is_likely) add_new(input_specs, input_spec_with(options));
  }

  // Where the preset changes, its own resizing is the least change.
  int changes_to(const Preprocess& preprocess) const {
    const Preprocess& given = *loader_.input_spec.preprocess;
    std::vector<std::string> causes = differences(given, preprocess);
    if (preprocess.preset == given.preset) return std::max<int>(causes.size(), 1);
    const Result<InputSpec> by_default = input_spec_with({.preset = preprocess.preset});
    std::erase(causes, "the resizing");
    return static_cast<int>(causes.size()) +
           (by_default.ok() && by_default->preprocess->fit == preprocess.fit ? 1 : 4);
  }

  // The given preprocessing, the same in the other channel order, and each preset's values in both orders.
  std::vector<InputSpec> common_input_specs() const {
    std::vector<InputSpec> input_specs = {loader_.input_spec};
    if (!loader_.input_spec.preprocess) return input_specs;
    PreprocessOptions options = spelled_out(*loader_.input_spec.preprocess);
    options.bgr = !*options.bgr;
    std::ranges::reverse(options.mean);
    std::ranges::reverse(options.deviation);
    add_new(input_specs, input_spec_with(options));
    options.mean = options.deviation = {};
    for (const std::string_view preset : preprocess_presets()) {
      options.preset = preset;
      for (const bool bgr : {false, true}) {
        options.bgr = bgr;
        add_new(input_specs, input_spec_with(options));
      }
    }
    // 16-bit photographs, for a model that takes 0..255.
    options.preset = "caffe";
    options.mean = {0};
    options.bgr = loader_.input_spec.preprocess->normalization.bgr;
    if (loader_.input_spec.keeps_16_bit_range) add_new(input_specs, input_spec_with(options));
    return input_specs;
  }

  // Scores each under every class mapping, best first. The first input spec is the one that was given.
  Result<std::vector<Candidate>> try_all(const std::vector<InputSpec>& input_specs,
                                         const DatasetPtr& sample) const {
    std::vector<Candidate> candidates;
    for (size_t i = 0; i < input_specs.size(); ++i) {
      progress_("trying common mistakes", static_cast<int64_t>(i), std::ssize(input_specs));
      const DataLoader loader{sample, input_specs[i]};
      const std::unique_ptr<Task> task = EW_TRY(Task::of(model_.artifact.outputs, loader, model_.set.task));
      const InferenceJob variant = task->inference_job(model_.artifact);
      Journal journal;
      const Predictions predictions =
          EW_TRY(std::move(run_inference(model_.target, {&variant, 1}, {loader, journal}).variants[0]));
      const int changes = i == 0 ? 0 : changes_to(*input_specs[i].preprocess);
      const Evaluation as_given = EW_TRY(task->score(predictions, model_.set.task.mapping));
      candidates.push_back({input_specs[i], as_given, changes});
      for (const ClassMapping& mapping : task->other_mappings(as_given)) {
        // An order that is fitted to the predictions can mask other mistakes, so it comes last.
        if (Result<Evaluation> other = task->score(predictions, mapping); other.ok())
          candidates.push_back(
              {input_specs[i], other.take(), changes + (mapping.class_order.size() > 1 ? 4 : 1)});
      }
    }
    progress_("trying common mistakes", std::ssize(input_specs), std::ssize(input_specs));
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::rank_score);
    return candidates;
  }

  // Leaves out the flags that only repeat a default.
  PreprocessOptions shortest_options(const InputSpec& input_spec) const {
    PreprocessOptions options = spelled_out(*input_spec.preprocess);
    const auto drop = [&](auto member) {
      PreprocessOptions shorter = options;
      shorter.*member = {};
      if (const Result<InputSpec> same = input_spec_with(shorter);
          same.ok() && same->describe() == input_spec.describe())
        options = shorter;
    };
    using Options = PreprocessOptions;
    for (const auto member : {&Options::mean, &Options::deviation}) drop(member);
    for (const auto member : {&Options::bgr, &Options::exif}) drop(member);
    for (const auto member : {&Options::resize, &Options::pad}) drop(member);
    for (const auto member : {&Options::anchor, &Options::interpolation, &Options::rounding, &Options::fit})
      drop(member);
    return options;
  }

  SuggestedFix fix_from(const Candidate& best, const Candidate& given) const {
    SuggestedFix fix{.before = given.evaluation.primary().value, .after = best.evaluation.primary().value};
    if (best.input_spec.describe() != given.input_spec.describe()) {
      fix.causes = differences(*given.input_spec.preprocess, *best.input_spec.preprocess);
      if (fix.causes.empty() && best.input_spec.keeps_16_bit_range != given.input_spec.keeps_16_bit_range)
        fix.causes.emplace_back("the pixel scale");
      fix.preprocess_flags = flags_of(shortest_options(best.input_spec));
    }
    const ClassMapping &wrong = given.evaluation.mapping, &right = best.evaluation.mapping;
    std::ranges::copy(right.differences_from(wrong), std::back_inserter(fix.causes));
    if (right != wrong) fix.class_flags = right.flags();
    return fix;
  }

  const EvaluatedModel& model_;
  DataLoader loader_{model_.set.whole, model_.set.loader.input_spec};
  const Progress& progress_;
};

}  // namespace

ScoreCheck ScoreCheck::of(const Evaluation& evaluation, std::optional<double> expected) {
  constexpr double kRounding = 1e-9;
  if (!expected) return {};
  const Metric& metric = evaluation.primary();
  if (*expected > 1) *expected /= metric.display_scale();
  return {.expected = expected, .is_below_expected = !(metric.gain(metric.value - *expected) >= -kRounding)};
}

bool needs_diagnosis(const EvaluatedModel& model, const ScoringOptions& options) {
  return options.diagnoses && model.set.whole->labelled() &&
         (ScoreCheck::of(model.evaluation, options.expected).is_below_expected ||
          model.evaluation.is_near_chance);
}

std::array<DatasetPtr, 2> diagnosis_samples(const TestSet& set) {
  const auto draw = [&](int64_t samples) { return at_most(set.whole, samples, /*seed=*/samples); };
  return {draw(kFirstRoundSamples), draw(kSecondRoundSamples)};
}

Result<ScoreCheck> check_score(const EvaluatedModel& model, const ScoringOptions& options,
                               const Progress& progress) {
  ScoreCheck check = ScoreCheck::of(model.evaluation, options.expected);
  if (needs_diagnosis(model, options)) check.diagnosis = EW_TRY(SettingsSearch(model, progress).run());
  return check;
}

}  // namespace edgewise
