#include "cli/command.h"

#include "cli/console.h"
#include "workflow/commands/commands.h"
#include "workflow/config/option_groups.h"

namespace edgewise::cli {
namespace {

constexpr const char* kModelHelp = "An ONNX or Caffe model, or its https address";
constexpr const char* kModelOrPlanHelp = "An ONNX or Caffe model, its https address, or a plan";

void add_rewrite_option(OptionTable& options, ModelConfig& model) {
  options.toggle("no-rewrites", "Skip graph optimizations: slow, for tracking down a wrong result",
                 model.rewrites, false);
}

void add_input_option(OptionTable& options, std::vector<std::string>& inputs) {
  options
      .repeated({"input", "[NAME=]FILE.npy ...", "Input tensors; unnamed ones go in the model's order"},
                inputs)
      .variadic();
}

}  // namespace

Action quantize_command(OptionTable& options) {
  const auto command = std::make_shared<QuantizeCommand>();
  const auto lists = std::make_shared<bool>();
  Config& config = command->config;
  options.text({"MODEL", "", kModelHelp}, command->model);
  options.toggle("list", "List the recipes and stop", *lists);
  options.text({"recipe", "NAME", "Which variant to make"}, command->recipe);
  options.path({"output", "FILE", "The ONNX file to write"}, command->output).with_alias("-o");
  options.path({"save-calib", "FILE", "Save the calibration, for any recipe to take as --calib"},
               command->saved_calibration);
  options.integer({"threads", "N", "Threads; default: all cores. They never change the result"},
                  config.quantize.recipe.threads, 1, runner::kMaxThreads);
  add_quantize_options(options, config);
  add_scoring_options(options, config.scoring);
  options.at("data").help = "The samples that auto scores; default: those of --calib";
  options.remove({"expect", "no-diagnosis"});
  add_model_options(options, config.model);
  options.set_common({"list", "recipe", "output", "calib", "calib-samples", "preprocess", "decoder", "target",
                      "keep-float", "data", "max-drop", "shape"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    if (*lists) return console.print(RecipeList{recipes()});
    EW_TRY(command->config.complete(flags));
    const QuantizeResults results = EW_TRY(run_quantize(*command, console.observer()));
    EW_TRY(console.print(results));
    return outcome_if(!results.search || results.search->is_within_budgets());
  };
}

Action compile_command(OptionTable& options) {
  const auto command = std::make_shared<CompileCommand>();
  Config& config = command->config;
  options.text({"MODEL", "", kModelHelp}, command->model).required();
  options.path({"output", "FILE", "The plan or artifact to write"}, command->output)
      .with_alias("-o")
      .required();
  add_model_options(options, config.model);
  add_rewrite_option(options, config.model);
  add_preprocess_options(options, config.scoring.preprocess);
  add_target_options(options, config.target);
  options.remove({"share-data", "threads", "cores", "isa", "tune"});
  options.set_common({"output", "shape", "const", "outputs", "backend", "device"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    EW_TRY(command->config.complete(flags));
    return console.print(EW_TRY(run_compile(*command, console.observer())));
  };
}

Action run_command(OptionTable& options) {
  const auto command = std::make_shared<RunCommand>();
  Config& config = command->config;
  options.text({"MODEL", "", kModelOrPlanHelp}, command->model).required();
  add_input_option(options, command->inputs);
  options.path({"output-dir", "DIR", "For output_0.npy, output_1.npy, ..."}, command->folder)
      .with_alias("-o")
      .required();
  add_model_options(options, config.model);
  add_rewrite_option(options, config.model);
  add_target_options(options, config.target);
  options.remove({"share-data"});
  options.set_common({"input", "output-dir", "const", "outputs", "backend", "device", "threads"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    EW_TRY(command->config.complete(flags));
    return console.print(EW_TRY(run_once(*command, console.observer())));
  };
}

Action validate_command(OptionTable& options) {
  const auto command = std::make_shared<ValidateCommand>();
  Config& config = command->config;
  ScoringOptions& scoring = config.scoring;
  options.text({"MODEL", "", kModelOrPlanHelp}, command->model).required();
  options.text({"against", "REFERENCE", "A model, onnxruntime[:MODEL] or saved outputs; default: itself"},
               command->against);
  options.toggle("layers", "Compare each layer too, and name where the error first jumps",
                 command->checks_layers);

  options.group("Inputs (default: random)");
  add_input_option(options, command->inputs);
  options
      .integer({"samples", "N",
                fmt::format("How many inputs (default {}; {} of --data with --against)", kFewTestInputs,
                            kVariantTestInputs)},
               scoring.limit, 1, 1'000'000)
      .with_alias("--limit");
  options.add_subset([&](OptionTable& all) { add_scoring_options(all, scoring); },
                     {"data", "labels", "decoder", "seed"});
  add_validation_options(options, config);
  options.number(
      {"max-scale-error", "FRACTION", "Maximum relative error of an output's scale: 0.01, 0.02 or 0.1"},
      config.thresholds.max_scale_error, 0, 1e6);
  options.number({"max-error", "E", "Maximum absolute error of any element; default: none"},
                 config.thresholds.max_error, 0, 1e30);
  add_preprocess_options(options, scoring.preprocess);
  add_model_options(options, config.model);
  add_rewrite_option(options, config.model);
  add_target_options(options, config.target);
  options.remove({"share-data"});
  options.set_common({"against", "layers", "input", "data", "preprocess", "samples", "min-cosine", "min-sqnr",
                      "shape", "backend", "device"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    EW_TRY(command->config.complete(flags));
    const ValidationResults results = EW_TRY(run_validate(*command, console.observer()));
    EW_TRY(console.print(results));
    return outcome_if(results.validation.passed());
  };
}

Action eval_command(OptionTable& options) {
  const auto command = std::make_shared<EvalCommand>();
  Config& config = command->config;
  options.text({"MODEL", "", kModelOrPlanHelp}, command->model);
  options.text({"against", "MODEL", "The float model: give the change from it, or the agreement with it"},
               command->against);
  options.toggle("per-class", "Print each class's metrics, which --json always has", command->shows_classes);
  options.path({"save-detections", "FILE", "Write the boxes as COCO results"}, command->saved_predictions);
  options.path({"detections", "FILE", "Score these COCO results, in place of a model"},
               command->predictions_file);
  add_scoring_options(options, config.scoring);
  options.at("data").required();
  add_model_options(options, config.model);
  add_target_options(options, config.target);
  options.set_common({"data", "labels", "preprocess", "decoder", "limit", "expect", "against", "per-class",
                      "shape", "backend", "device", "threads"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    EW_TRY(command->config.complete(flags));
    if (!command->predictions_file.empty()) {
      const PredictionsFileResults results = EW_TRY(run_eval_on_file(*command));
      EW_TRY(console.print(results));
      return outcome_if(!results.scores.score_check.is_below_expected);
    }
    const ResultList<EvalResults> list = EW_TRY(run_eval(*command, console.observer()));
    EW_TRY(console.print(list, command->config.target.names_several_devices()));
    return outcome_if(std::ranges::none_of(list.results, [](const auto& row) {
      return std::get<EvalResults>(row).scores.score_check.is_below_expected;
    }));
  };
}

Action bench_command(OptionTable& options) {
  const auto command = std::make_shared<BenchCommand>();
  Config& config = command->config;
  options.repeated({"MODEL", "", "ONNX or Caffe files, or plans"}, command->models).variadic().required();
  options.toggle("profile", "Add the time of each layer and each type of operator", command->profiles);
  options.toggle("concurrent",
                 fmt::format("Run the models at once, for --duration (default {})", kConcurrentSeconds),
                 command->is_concurrent);
  add_model_options(options, config.model);
  add_timing_options(options, config.timing);
  add_target_options(options, config.target);
  options.remove({"share-data"});
  options.set_common({"profile", "concurrent", "shape", "runs", "duration", "backend", "device", "threads",
                      "cores", "tune"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    EW_TRY(command->config.complete(flags));
    const bool is_list = command->models.size() > 1 || command->config.target.names_several_devices();
    return console.print(EW_TRY(run_bench(*command, console.observer())), is_list);
  };
}

}  // namespace edgewise::cli
