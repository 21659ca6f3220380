#include "workflow/sweep/model_sweep.h"

#include "compiler/quant/excluded_nodes.h"
#include "compiler/quant/float_recipes.h"
#include "host/file_names.h"
#include "targets/devices/host_load.h"

namespace edgewise {

ModelSweep::ModelSweep(const SweepContext& sweep, const ModelRequest& request, ModelResults& results)
    : sweep_(sweep), request_(request), config_(request.config), results_(results) {
  import_step_ = &add_step({Stage::kConvert}, {}, "model");
}

Result<void> ModelSweep::choose_recipes() {
  const std::vector<std::string>& names = config_.sweep.recipes;
  const QuantTarget& quant_target = *config_.quantize.recipe.target;
  const auto add = [&](const Recipe* recipe) {
    if (std::ranges::count(recipes_, recipe) == 0) recipes_.push_back(recipe);
  };
  add(recipes().data());
  for (const Recipe& recipe : recipes()) {
    const bool is_wanted = names.empty() ? recipe.is_default : std::ranges::count(names, "all") > 0;
    if (is_wanted && (has_data() || !recipe.needs_calibration()) &&
        check_target_supports(recipe, quant_target).ok())
      add(&recipe);
  }
  for (const std::string& name : names) {
    if (name == "all") continue;
    const Result<const Recipe*> recipe = find_recipe(name);
    const Result<void> suits = recipe.ok() ? check_target_supports(**recipe, quant_target) : recipe.error();
    if (!suits.ok()) return locate(suits.error().about("recipes"));
    add(*recipe);
  }
  return {};
}

Result<void> ModelSweep::open() {
  const HostBusyLock load(sweep_.steps.observer().notice, !sweep_.steps.policy().is_dry_run);
  const Result<void> imported = import();
  if (imported.ok()) return {};
  if (imported.error().kind() == ErrorKind::kInvalid || sweep_.request.models.size() == 1)
    return locate(imported.error());
  import_step_->fail(imported.error());
  return {};
}

Result<void> ModelSweep::import() {
  // More than this of a training set would not make validation any surer.
  constexpr int64_t kMaxTestInputs = 10'000;
  static constexpr Recipe kOriginal{kOriginalRecipe, "a quantized model, as it is"};

  model_ = EW_TRY(ImportedModel::open(request_.source, config_.model, import_step_->progress()));
  const Graph& graph = model_->graph;
  const RecipeOptions& options = config_.quantize.recipe;
  if (!options.keep_float.empty() || !options.keep_float_types.empty())
    EW_TRY(find_excluded_nodes(graph, EW_TRY(float_baseline(graph)), options.keep_float,
                               options.keep_float_types));
  const bool arrives_quantized = is_quantized(graph);
  const bool calibrates = !arrives_quantized && std::ranges::any_of(recipes_, &Recipe::uses_calibration);
  samples_ = EW_TRY(Samples::open(config_, *model_, calibrates, kMaxTestInputs));

  // A recipe that was not asked for by name is dropped where the model turns out not to suit it.
  if (arrives_quantized) recipes_[0] = &kOriginal;
  std::erase_if(recipes_, [&](const Recipe* recipe) {
    return recipe != &kOriginal && std::ranges::count(config_.sweep.recipes, recipe->name) == 0 &&
           (arrives_quantized || (recipe->is_mixed_precision && !has_metric()));
  });

  results_.sha256 = sha256_of_file(EW_TRY(FileBytes::open(model_->original)));
  if (samples_->scored) results_.method = samples_->scored->method;
  return {};
}

bool ModelSweep::has_data() const {
  return !config_.scoring.data.path.empty() || !config_.quantize.calibration.empty();
}

// A model that has not been fetched is taken to have a metric, if there is data to score.
bool ModelSweep::has_metric() const {
  return samples_ ? samples_->has_metric() : !config_.scoring.data.path.empty();
}

Result<void> ModelSweep::choose_targets(std::span<const SweepDevice> devices, const SweepDevice& host) {
  StepCache& cache = sweep_.steps.cache();
  for (const SweepDevice& device : devices) {
    const Config& config = request_.on_device[device.request];
    const EngineRequest engine = EW_TRY(config.target.engine_request());
    for (const Backend* backend : EW_TRY(config.target.find_backends())) {
      const PlannedTarget& planned =
          targets_.emplace_back(EW_TRY(config.locate(device.probe(*backend, engine, cache))));
      limits_.push_back(config.limits);
      if (!host_ && planned.is_host_reference()) host_ = &planned;
    }
  }
  if (!host_) host_ = &targets_.emplace_back(EW_TRY(host.probe(reference_backend(), {}, cache)));
  return {};
}

// Without --target, each back end gets the layout that suits it.
Result<size_t> ModelSweep::variant_for(const Recipe& recipe, const PlannedTarget& planned) {
  const QuantTarget* quant_target = nullptr;
  if (recipe.scheme.weights > QuantType::kFloat16)
    quant_target = config_.is_set("target")
                       ? config_.quantize.recipe.target
                       : EW_TRY(find_quant_target(planned.backend->quant_target(planned.engine.choices)));
  const auto is_same = [&](const SweptVariant& v) {
    return v.recipe == &recipe && v.quant_target == quant_target;
  };
  const size_t index = std::ranges::find_if(variants_, is_same) - variants_.begin();
  if (index == variants_.size()) variants_.push_back({&recipe, quant_target});
  return index;
}

Result<void> ModelSweep::add_rows() {
  const bool needs_validation = !has_metric() || config_.thresholds.min_cosine || config_.thresholds.min_sqnr;
  for (size_t i = 0; i < limits_.size(); ++i) {
    const PlannedTarget& planned = targets_[i];
    for (const Recipe* recipe : recipes_) {
      const size_t variant = EW_TRY(variant_for(*recipe, planned));
      const QuantTarget* quant_target = variants_[variant].quant_target;
      results_.variants.push_back(
          {.recipe = std::string(recipe->name),
           .device = planned.device.name,
           .backend = planned.backend->name,
           .target = planned.target ? std::optional(TargetInfo::of(*planned.target)) : std::nullopt,
           .limits = limits_[i],
           .needs_score = has_metric(),
           .needs_validation = needs_validation,
           .variant_index = variant,
           .quant_target = std::string(quant_target ? quant_target->name : "")});

      runs_.push_back({variant, &planned});
    }
  }
  for (size_t i = 0; i < runs_.size(); ++i) runs_[i].row = &results_.variants[i];
  return {};
}

Result<void> ModelSweep::add_steps() {
  const StepPolicy& policy = sweep_.steps.policy();
  EW_TRY(add_rows());
  // Each variant is also scored on the host, to split its change into quantization loss and device loss.
  for (size_t i = 0; has_metric() && policy.wants(Stage::kCompile) && i < variants_.size(); ++i) {
    if (std::ranges::none_of(runs_, [&](const Run& run) { return run.variant == i && run.planned == host_; }))
      runs_.push_back({i, host_});
  }
  on_host_.resize(variants_.size());

  const bool calibrates = samples_ ? samples_->calibration.exists()
                                   : has_data() && std::ranges::any_of(recipes_, &Recipe::uses_calibration);
  if (calibrates && policy.wants(Stage::kCalibrate))
    calibrate_step_ = &add_step({Stage::kCalibrate}, {import_step_}, "calibration");

  for (size_t i = 0; i < variants_.size(); ++i) {
    SweptVariant& variant = variants_[i];
    const std::string label = label_of(variant);
    variant.path = sweep_.request.folder / fmt::format("{}.{}.onnx", results_.name, label);
    if (policy.wants(Stage::kQuantize))
      variant.quantize =
          &add_step({.stage = Stage::kQuantize, .recipe = label},
                    {import_step_, variant.recipe->uses_calibration() ? calibrate_step_ : nullptr}, label);
    for (Run& run : runs_) {
      if (run.variant == i) run.build = &build_for(i, *run.planned);
    }
    if (i > 0 && variant.quantize)
      variant.validate_layers = &add_step({.stage = Stage::kValidate, .recipe = label, .is_optional = true},
                                          {variant.quantize}, label);
  }
  for (Run& run : runs_) add_steps_of(run);
  return {};
}

const ModelSweep::Build& ModelSweep::build_for(size_t index, const PlannedTarget& planned) {
  const SweptVariant& variant = variants_[index];
  const Backend& backend = *planned.backend;
  bool is_shared = backend.runs_plans;
  for (const Build& build : builds_) {
    if (!backend.runs_plans || build.variant != index || build.planned->backend != &backend) continue;
    if (backend.options.empty() || build.planned->engine.choices.given == planned.engine.choices.given)
      return build;
    is_shared = false;
  }

  const std::string device = is_shared ? "" : planned.device.name;
  const std::string recipe = backend.runs_plans ? label_of(variant) : std::string(variant.recipe->name);
  std::string stem = fmt::format("{}.{}", results_.name, recipe);
  if (!backend.runs_plans && device != "local") stem += "." + name_for_file(device);
  if (!backend.runs_plans && backend.extension != "." + backend.name) stem += "." + backend.name;
  Build& build =
      builds_.emplace_back(Build{index, &planned, sweep_.request.folder / (stem + backend.extension)});
  if (!sweep_.steps.policy().wants(Stage::kCompile)) return build;

  build.compile =
      &add_step({.stage = Stage::kCompile, .recipe = recipe, .device = device, .backend = backend.name},
                {variant.quantize}, recipe);
  if (!backend.runs_plans && planned.failure) build.compile->fail(*planned.failure);
  return build;
}

void ModelSweep::add_steps_of(Run& run) {
  const PlannedTarget& planned = *run.planned;
  const std::string recipe = run.row ? run.row->recipe : label_of(variants_[run.variant]);
  Step* previous = run.build->compile;
  const auto add = [&](Stage stage, bool applies, bool is_optional = false) -> Step* {
    if (!applies || !previous) return nullptr;
    Step& step = add_step({.stage = stage,
                           .recipe = recipe,
                           .device = planned.device.name,
                           .backend = planned.backend->name,
                           .is_optional = is_optional},
                          {previous}, recipe);
    if (step.job().is_filtered_out) return &step;
    if (planned.failure) step.fail(*planned.failure);
    if (!is_optional) previous = &step;
    return &step;
  };
  // A vendor's back end sends what it needs as it loads.
  run.send = add(Stage::kSend, planned.device.is_remote && planned.backend->runs_plans &&
                                   sweep_.steps.policy().wants(Stage::kSend));
  run.validate = add(Stage::kValidate, run.row != nullptr, run.row && !run.row->needs_validation);
  run.evaluate = add(Stage::kEvaluate, has_metric());
  run.benchmark = add(Stage::kBenchmark, run.row && planned.is_timed);
}

Step& ModelSweep::add_step(Job job, std::initializer_list<Step*> needs, std::string_view label) {
  job.model = results_.name;
  return sweep_.steps.add(std::move(job), needs, with_model_name(label));
}

std::string ModelSweep::label_of(const SweptVariant& variant) const {
  const bool is_default = !variant.quant_target || variant.quant_target == config_.quantize.recipe.target;
  return is_default ? std::string(variant.recipe->name)
                    : fmt::format("{}.for-{}", variant.recipe->name, variant.quant_target->name);
}

std::string ModelSweep::with_model_name(std::string_view label) const {
  return sweep_.request.models.size() > 1 ? fmt::format("{}, {}", results_.name, label) : std::string(label);
}

Error ModelSweep::locate(const Error& error) const {
  const Error located = config_.locate(error);
  if (sweep_.request.models.size() == 1) return located;
  return Error(error.kind(), fmt::format("{} (model '{}')", located.message(), results_.name))
      .hint("{}", error.remedy());
}

Result<void> ModelSweep::read_samples(std::optional<Hash> scored_key) {
  if (!samples_) return {};
  const Progress progress = sweep_.steps.progress_of({}, with_model_name("data"));
  if (const Result<void> hashed = samples_->hash(progress, scored_key); !hashed.ok())
    return locate(hashed.error());
  if (samples_->scored) results_.data_hash = samples_->scored_key().name();
  if (!calibrate_step_ || scored_key || sweep_.steps.policy().is_dry_run) return {};

  const Result<CalibrationSummary> calibration = samples_->read_calibration(sweep_.steps.cache(), progress);
  if (!calibration.ok()) return locate(calibration.error());
  results_.calibration = *calibration;
  return {};
}

std::vector<Path> ModelSweep::files_read() const {
  if (!samples_) return {};
  std::vector<Path> files = samples_->files();
  files.insert(files.end(), model_->files.begin(), model_->files.end());
  return files;
}

std::vector<Path> ModelSweep::files_planned() const {
  std::vector<Path> files;
  for (const SweptVariant& variant : variants_) {
    if (variant.quantize) files.insert(files.end(), {variant.path, external_data_path(variant.path)});
  }
  for (const Build& build : builds_) {
    if (!build.compile) continue;
    files.push_back(build.path);
    if (const std::string& extension = build.planned->backend->optional_sidecar; !extension.empty())
      files.push_back(sidecar_path(build.path, extension));
  }
  return files;
}

}  // namespace edgewise
