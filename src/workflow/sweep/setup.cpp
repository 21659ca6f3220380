#include "workflow/sweep/model_sweep.h"

#include "compiler/quant/excluded_nodes.h"
#include "compiler/quant/float_recipes.h"
#include "host/file_names.h"
#include "targets/devices/host_load.h"

namespace edgewise {

ModelSweep::ModelSweep(const SweepContext& sweep, const ModelRequest& request, ModelResults& results)
    : sweep_(sweep), request_(request), config_(request.config), results_(results) {
  import_step_ = &add_step({StepKind::kImport}, {}, "model");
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
  const HostBusyLock busy(sweep_.steps.observer().notice, !sweep_.steps.policy().is_dry_run);
  const Result<void> imported = import();
  if (imported.ok()) return {};
  if (imported.error().kind() == ErrorKind::kInvalid || sweep_.request.models.size() == 1)
    return locate(imported.error());
  import_step_->fail(imported.error());
  return {};
}

Result<void> ModelSweep::import() {
  // More samples of a training set would not make validation more reliable.
  constexpr int64_t kMaxTestInputs = 10'000;
  static constexpr Recipe kOriginal{kOriginalRecipe, "a quantized model, as it is"};

  model_ = EW_TRY(ImportedModel::open(request_.source, config_.model, import_step_->progress()));
  const Graph& graph = model_->graph;
  const RecipeOptions& options = config_.quantize.recipe;
  if (!options.keep_float.empty() || !options.keep_float_types.empty())
    EW_TRY(find_excluded_nodes(graph, EW_TRY(float_baseline(graph)), options.keep_float,
                               options.keep_float_types));
  const bool arrives_quantized = has_quantized_activations(graph);
  const bool calibrates = !arrives_quantized && std::ranges::any_of(recipes_, &Recipe::uses_calibration);
  samples_ = EW_TRY(Samples::open(config_, *model_, calibrates, kMaxTestInputs));

  // A recipe that was not asked for by name is dropped where the model turns out not to suit it.
  if (arrives_quantized) recipes_[0] = &kOriginal;
  std::erase_if(recipes_, [&](const Recipe* recipe) {
    return recipe != &kOriginal && std::ranges::count(config_.sweep.recipes, recipe->name) == 0 &&
           (arrives_quantized || (recipe->is_mixed_precision && !has_metric()));
  });

  results_.sha256 = sha256_of_file(EW_TRY(FileBytes::open(model_->original)));
  if (samples_->scored) results_.protocol = samples_->scored->protocol;
  return {};
}

bool ModelSweep::has_data() const {
  return !config_.scoring.data.path.empty() || !config_.quantize.calibration.empty();
}

// A model that has not been fetched is taken to have a metric, if there is data to score.
bool ModelSweep::has_metric() const {
  return samples_ ? samples_->has_metric() : !config_.scoring.data.path.empty();
}

Result<void> ModelSweep::choose_targets(std::span<const DeviceGroup> devices, const DeviceGroup& host) {
  StepCache& cache = sweep_.steps.cache();
  for (const DeviceGroup& device : devices) {
    const Config& config = request_.on_device[device.request];
    const EngineRequest engine = EW_TRY(config.target.engine_request());
    for (const Backend* backend : EW_TRY(config.target.find_backends())) {
      const StepTarget& target =
          targets_.emplace_back(EW_TRY(config.locate(probe_for_sweep(device, *backend, engine, cache))));
      limits_.push_back(config.limits);
      if (!host_ && target.is_host_reference()) host_ = &target;
    }
  }
  if (!host_) host_ = &targets_.emplace_back(EW_TRY(probe_for_sweep(host, reference_backend(), {}, cache)));
  return {};
}

// Without --target, each back end gets the QDQ layout that suits it.
Result<size_t> ModelSweep::variant_for(const Recipe& recipe, const StepTarget& target) {
  const QuantTarget* quant_target = nullptr;
  if (recipe.scheme.weights > QuantType::kFloat16)
    quant_target = config_.is_set("target")
                       ? config_.quantize.recipe.target
                       : EW_TRY(find_quant_target(target.backend->quant_target(target.engine.flags)));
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
    const StepTarget& target = targets_[i];
    for (const Recipe* recipe : recipes_) {
      const size_t variant = EW_TRY(variant_for(*recipe, target));
      const QuantTarget* quant_target = variants_[variant].quant_target;
      results_.variants.push_back(
          {.recipe = std::string(recipe->name),
           .device = target.device.name,
           .backend = target.backend->name,
           .target = target.probed ? std::optional(TargetInfo::of(*target.probed)) : std::nullopt,
           .is_host_reference = target.is_host_reference(),
           .limits = limits_[i],
           .needs_score = has_metric(),
           .needs_validation = needs_validation,
           .variant_index = variant,
           .quant_target = std::string(quant_target ? quant_target->name : "")});

      runs_.push_back({variant, &target});
    }
  }
  for (size_t i = 0; i < runs_.size(); ++i) runs_[i].row = &results_.variants[i];
  return {};
}

Result<void> ModelSweep::add_steps() {
  const StepPolicy& policy = sweep_.steps.policy();
  EW_TRY(add_rows());
  // Each variant is also scored on the host, to split its change into quantization loss and device loss.
  for (size_t i = 0; has_metric() && policy.wants(StepKind::kCompile) && i < variants_.size(); ++i) {
    if (std::ranges::none_of(runs_, [&](const Run& run) { return run.variant == i && run.target == host_; }))
      runs_.push_back({i, host_});
  }
  on_host_.resize(variants_.size());

  const bool calibrates = samples_ ? samples_->calibration.exists()
                                   : has_data() && std::ranges::any_of(recipes_, &Recipe::uses_calibration);
  if (calibrates && policy.wants(StepKind::kCalibrate))
    calibrate_step_ = &add_step({StepKind::kCalibrate}, {import_step_}, "calibration");

  for (size_t i = 0; i < variants_.size(); ++i) {
    SweptVariant& variant = variants_[i];
    const std::string label = label_of(variant);
    variant.path = sweep_.request.folder / fmt::format("{}.{}.onnx", results_.name, label);
    if (policy.wants(StepKind::kQuantize))
      variant.quantize =
          &add_step({.kind = StepKind::kQuantize, .recipe = label},
                    {import_step_, variant.recipe->uses_calibration() ? calibrate_step_ : nullptr}, label);
    for (Run& run : runs_) {
      if (run.variant == i) run.build = &build_for(i, *run.target);
    }
    if (i > 0 && variant.quantize)
      variant.validate_layers = &add_step({.kind = StepKind::kValidate, .recipe = label, .is_optional = true},
                                          {variant.quantize}, label);
  }
  for (Run& run : runs_) add_steps_of(run);
  return {};
}

const ModelSweep::Build& ModelSweep::build_for(size_t index, const StepTarget& target) {
  const SweptVariant& variant = variants_[index];
  const Backend& backend = *target.backend;
  bool is_shared = backend.runs_plans;
  for (const Build& build : builds_) {
    if (!backend.runs_plans || build.variant != index || build.target->backend != &backend) continue;
    if (backend.options.empty() || build.target->engine.flags.values == target.engine.flags.values)
      return build;
    is_shared = false;
  }

  const std::string device = is_shared ? "" : target.device.name;
  const std::string recipe = backend.runs_plans ? label_of(variant) : std::string(variant.recipe->name);
  std::string stem = fmt::format("{}.{}", results_.name, recipe);
  if (!backend.runs_plans && device != "local") stem += "." + name_for_file(device);
  if (!backend.runs_plans && backend.extension != "." + backend.name) stem += "." + backend.name;
  Build& build =
      builds_.emplace_back(Build{index, &target, sweep_.request.folder / (stem + backend.extension)});
  if (!sweep_.steps.policy().wants(StepKind::kCompile)) return build;

  build.compile =
      &add_step({.kind = StepKind::kCompile, .recipe = recipe, .device = device, .backend = backend.name},
                {variant.quantize}, recipe);
  if (!backend.runs_plans && target.failure) build.compile->fail(*target.failure);
  return build;
}

void ModelSweep::add_steps_of(Run& run) {
  const StepTarget& target = *run.target;
  const std::string recipe = run.row ? run.row->recipe : label_of(variants_[run.variant]);
  Step* previous = run.build->compile;
  const auto add = [&](StepKind kind, bool applies, bool is_optional = false) -> Step* {
    if (!applies || !previous) return nullptr;
    Step& step = add_step({.kind = kind,
                           .recipe = recipe,
                           .device = target.device.name,
                           .backend = target.backend->name,
                           .is_optional = is_optional},
                          {previous}, recipe);
    if (step.summary().is_filtered_out) return &step;
    if (target.failure) step.fail(*target.failure);
    if (!is_optional) previous = &step;
    return &step;
  };
  // A vendor's back end sends what it needs as it loads.
  run.send = add(StepKind::kSend, target.device.is_remote && target.backend->runs_plans &&
                                      sweep_.steps.policy().wants(StepKind::kSend));
  run.validate = add(StepKind::kValidate, run.row != nullptr, run.row && !run.row->needs_validation);
  run.evaluate = add(StepKind::kEvaluate, has_metric());
  run.benchmark = add(StepKind::kBenchmark, run.row && target.is_timed);
}

Step& ModelSweep::add_step(StepSummary summary, std::initializer_list<Step*> needs, std::string_view label) {
  summary.model = results_.name;
  return sweep_.steps.add(std::move(summary), needs, with_model_name(label));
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

  const auto uses_shared_calibration = [](const Recipe* recipe) {
    return recipe->uses_calibration() && !recipe->is_mixed_precision;
  };
  const bool is_for_search =
      std::ranges::none_of(recipes_, uses_shared_calibration) && samples_->search_sets().ok();
  const Result<CalibrationSummary> calibration =
      samples_->read_calibration(is_for_search, sweep_.steps.cache(), progress);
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

std::vector<Path> ModelSweep::possible_outputs() const {
  std::vector<Path> files;
  for (const SweptVariant& variant : variants_) {
    if (variant.quantize) files.insert(files.end(), {variant.path, external_data_path(variant.path)});
  }
  for (const Build& build : builds_) {
    if (!build.compile) continue;
    files.push_back(build.path);
    if (const std::string& extension = build.target->backend->optional_sidecar; !extension.empty())
      files.push_back(sidecar_path(build.path, extension));
  }
  return files;
}

}  // namespace edgewise
