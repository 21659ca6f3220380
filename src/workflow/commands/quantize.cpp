#include "workflow/commands/commands.h"

#include "host/cache_folder.h"
#include "host/output_file.h"
#include "workflow/steps/quantize.h"
#include "workflow/steps/validate.h"

namespace edgewise {
namespace {

Result<void> refuse_unused_options(const Config& config, const Recipe& recipe) {
  const Scheme& scheme = recipe.scheme;
  const std::pair<const char*, bool> is_used[] = {
      {"block", scheme.is_weights_only()},
      {"per-tensor", scheme.activations > QuantType::kFloat16},
      {"percentile", scheme.ranges == CalibrationMethod::kPercentile},
      {"keep-float", scheme.weights != QuantType::kFloat32},
      {"keep-float-types", scheme.weights != QuantType::kFloat32}};
  const RecipeOptions& options = config.quantize.recipe;
  for (const auto& [name, used] : is_used) {
    // Giving an option its default value does no harm.
    const bool is_default =
        (name == std::string_view("per-tensor") && !options.per_tensor) ||
        (name == std::string_view("percentile") && options.percentile == RecipeOptions{}.percentile);
    if (!used && config.is_set(name) && !is_default)
      return invalid("--{} has no meaning for recipe '{}'", name, recipe.name).hint("leave it out");
  }
  return {};
}

// Gives null for a command that only saves a calibration.
Result<const Recipe*> check_command(const QuantizeCommand& command) {
  const Config& config = command.config;
  const bool saves = !command.saved_calibration.empty();
  const bool only_calibrates = saves && command.recipe.empty() && command.output.empty();
  if (command.model.empty() || (!only_calibrates && (command.recipe.empty() || command.output.empty())))
    return invalid("MODEL, --recipe and --output are required").hint("see edgewise quantize --help");
  if (saves && !only_calibrates &&
      resolved_path(command.output / "") == resolved_path(command.saved_calibration / ""))
    return invalid("--output and --save-calib name one file");

  const Recipe* recipe = only_calibrates ? nullptr : EW_TRY(find_recipe(command.recipe));
  if (recipe) EW_TRY(check_target_supports(*recipe, *config.quantize.recipe.target));
  if (recipe) EW_TRY(refuse_unused_options(config, *recipe));
  for (const char* option : {"max-drop", "keep", "max-size", "data", "limit"}) {
    if (config.is_set(option) && !(recipe && recipe->is_mixed_precision))
      return invalid("--max-drop, --keep, --max-size, --data and --limit are for --recipe auto")
          .hint("other recipes take --calib and --calib-samples");
  }

  if (config.is_set("calib") || config.is_set("data")) return recipe;
  if (config.is_set("labels"))
    return invalid("--labels names the images of --calib").hint("give --calib too");
  if (saves) return invalid("--save-calib needs samples to calibrate on").hint("give them with --calib");
  if (recipe->needs_calibration())
    return invalid("recipe '{}' needs samples to calibrate on", recipe->name).hint("give them with --calib");
  return recipe;
}

Result<void> protect_inputs(const QuantizeCommand& command, const std::vector<Path>& inputs) {
  if (!command.saved_calibration.empty()) EW_TRY(check_output(command.saved_calibration, inputs));
  if (command.output.empty()) return {};
  EW_TRY(check_output(command.output, inputs));
  return refuse_overwrite(external_data_path(command.output), inputs);
}

// A recipe that does not calibrate needs no --preprocess. Images are then of no use for validation either.
Result<void> drop_unusable_samples(QuantizeCommand& command, const ImportedModel& model) {
  Config raw = command.config;
  if (raw.is_set("preprocess") || raw.is_set("decoder")) return {};
  raw.scoring.preprocess = {"raw"};
  const DataLoader pool = EW_TRY(CalibrationSet::open(raw, model.ports(), nullptr)).candidates();
  if (!pool.input_spec.preprocess) return {};
  command.config.quantize.calibration.clear();
  return protect_inputs(command, pool.dataset->files());
}

// On the samples that a sweep would use: those that are scored, or else those of --calib.
Result<Validation> validate_variant(const Path& file, const ImportedModel& model, const Samples& samples,
                                    const Progress& progress) {
  const Graph variant = EW_TRY(model.read_variant(file));
  const Artifact plan = EW_TRY(plan_of(variant));
  const Reference reference =
      EW_TRY(network_reference({&model.graph}, plan.inputs, plan.outputs, /*is_self_check=*/false));
  const TestInputs inputs = EW_TRY(samples.test_inputs()).first(kVariantTestInputs);
  Target host = EW_TRY(Target::host());
  host.load_options.use_cache = false;
  return EW_TRY(validate(host, {plan, {&variant}, reference, inputs, {}}, progress)).validation;
}

Result<void> quantize_and_validate(QuantizeArgs args, StepList& steps, QuantizeResults& results) {
  std::optional<StepTarget> host;
  if (args.recipe.is_mixed_precision)
    args.cost_target = &host.emplace(StepTarget::of(EW_TRY(Target::host())));
  CalibrationSet& calibration = args.samples.calibration;
  Step &calibrating = steps.add({StepKind::kCalibrate}),
       &quantizing = steps.add({StepKind::kQuantize}, {&calibrating});
  std::optional<QuantizedVariant> variant = load_cached_variant(quantizing, args);
  if (!variant && calibration.serves(args.recipe))
    calibrate(calibrating, args.model, calibration, detail_for(args.recipe),
              args.config.quantize.recipe.threads);
  if (!variant) variant = quantize(quantizing, args);
  EW_TRY(steps.first_failure());
  calibration.release_statistics();

  const Quantized& record = variant->record;
  results.bytes = record.bytes();
  results.notes = record.notes;
  results.coverage = record.coverage;
  results.search = record.search;
  if (record.search) results.calibration->samples = record.search->calibrated;
  if (calibration.exists() && !calibration.samples().dataset && !args.samples.scored) {
    results.notes.emplace_back(
        "a saved calibration has no samples to check the outputs on; use validate or eval");
  } else if (args.recipe.scheme.weights != QuantType::kFloat32) {
    const Result<Validation> validation =
        validate_variant(args.path, args.model, args.samples, steps.observer().progress);
    if (validation.ok()) results.validation = *validation;
    if (!validation.ok())
      results.notes.push_back("its outputs were not validated: " + validation.error().message());
  }
  return {};
}

}  // namespace

Result<QuantizeResults> run_quantize(QuantizeCommand command, const Observer& observer) {
  Config& config = command.config;
  const Recipe* recipe = EW_TRY(check_command(command));
  const bool is_mixed_precision = recipe && recipe->is_mixed_precision,
             saves = !command.saved_calibration.empty();
  if (is_mixed_precision && !config.is_set("data")) {
    if (Calibrator::is_saved(config.quantize.calibration))
      return invalid("auto needs samples to score").hint("give them with --data");
    config.scoring.data.path = std::exchange(config.quantize.calibration, {});
    config.scoring.data.prefers_training = true;
  }

  ImportedModel model =
      EW_TRY(ImportedModel::open(source_at(command.model), config.model, observer.progress));
  EW_TRY(protect_inputs(command, model.files));
  const bool calibrates =
      saves || recipe->uses_calibration() || Calibrator::is_saved(config.quantize.calibration);
  if (!calibrates) EW_TRY(drop_unusable_samples(command, model));
  Samples samples = EW_TRY(Samples::open(config, model, calibrates, kVariantTestInputs));
  EW_TRY(protect_inputs(command, samples.files()));
  if (is_mixed_precision) EW_TRY(samples.search_sets());
  EW_TRY(samples.hash(observer.progress));

  RecipeOptions options = config.quantize.recipe;
  QuantizeResults results{.model = model.path,
                          .output = command.output,
                          .recipe = command.recipe,
                          .quant_target = options.target->name,
                          .saved_calibration = command.saved_calibration};
  if (samples.calibration.exists()) results.calibration = EW_TRY(samples.calibration.read(observer.progress));
  if (saves) {
    options.calibrator = EW_TRY(samples.calibration.calibrator(options.threads, observer.progress));
    options.progress = observer.progress;
    EW_TRY(calibrate_for_every_recipe(model.graph, options));
    EW_TRY(options.calibrator->save(command.saved_calibration));
  }
  if (!recipe) return results;

  // The file is what was asked for, so a cache that cannot be written is not worth a notice.
  StepList steps({.ignores_cache = config.ignores_cache}, EW_TRY(cache_limit()),
                 {.progress = observer.progress});
  model.detect_dynamic_batch(steps.add({StepKind::kImport}));
  EW_TRY(quantize_and_validate({model, samples, config, *recipe, *options.target, command.output, nullptr},
                               steps, results));
  steps.cache().trim();
  return results;
}

}  // namespace edgewise
