#include "workflow/sweep/model_plan.h"

#include <algorithm>

#include "compiler/quant/float_recipes.h"
#include "targets/backends/backend.h"
#include "workflow/results/verdict.h"
#include "workflow/sweep/artifacts.h"

namespace edgewise {

Result<void> ModelPlan::choose_recipes() {
  const auto add = [&](const Recipe* recipe) {
    if (std::ranges::count(chosen_recipes, recipe) == 0) chosen_recipes.push_back(recipe);
  };
  add(recipes().data());
  const bool wants_all = std::ranges::count(request.recipes, "all") > 0;
  const bool has_samples = !request.scoring.data.path.empty() || !request.calibration.empty();
  for (const Recipe& recipe : recipes()) {
    const bool is_wanted = wants_all || (request.recipes.empty() && recipe.is_default);
    if (is_wanted && (has_samples || !recipe.needs_calibration()) &&
        check_suits(recipe, *request.recipe.target).ok())
      add(&recipe);
  }
  for (const std::string& name : request.recipes) {
    if (name == "all") continue;
    const Recipe* recipe = EW_TRY(find_recipe(name));
    EW_TRY(check_suits(*recipe, *request.recipe.target));
    add(recipe);
  }
  return {};
}

// A recipe that was not asked for by name is left out where the model turns out not to suit it.
void ModelPlan::drop_needless_recipes() {
  static constexpr Recipe kOriginal{kOriginalRecipe, "a quantized model, as it is"};
  const bool arrives_quantized = is_quantized(source->variants.graph);
  if (arrives_quantized) chosen_recipes[0] = &kOriginal;
  std::erase_if(chosen_recipes, [&](const Recipe* recipe) {
    return recipe != &kOriginal && std::ranges::count(request.recipes, recipe->name) == 0 &&
           (arrives_quantized || (recipe->searches && !has_metric()));
  });
}

// A model that is not at hand is taken to have one, where there is data.
bool ModelPlan::has_metric() const {
  return samples ? samples->has_metric() : !request.scoring.data.path.empty();
}

Result<size_t> ModelPlan::making_for(const Recipe& recipe, const Place& place) {
  const QuantTarget* layout = nullptr;
  if (recipe.scheme.weights > Numbers::kFloat16)
    layout = request.has_target
                 ? request.recipe.target
                 : EW_TRY(find_quant_target(place.backend->quant_target(place.engine.choices)));
  const size_t index =
      std::ranges::find_if(makings,
                           [&](const Making& m) { return m.recipe == &recipe && m.layout == layout; }) -
      makings.begin();
  if (index == makings.size()) makings.push_back({&recipe, layout});
  return index;
}

Result<void> ModelPlan::open() {
  source = EW_TRY(ImportedModel::of(request.source, progress_of({convert}, "model")));
  source->variants.always_external = request.external_data;
  const Graph& graph = source->variants.graph;
  const RecipeOptions& options = request.recipe;
  if (!options.keep_float.empty() || !options.keep_float_types.empty())
    EW_TRY(
        exemptions_for(graph, EW_TRY(float_baseline(graph)), options.keep_float, options.keep_float_types));
  const bool calibrates =
      std::ranges::any_of(chosen_recipes, &Recipe::uses_calibration) && !is_quantized(graph);
  samples = EW_TRY(SweepSamples::open(request, *source, calibrates));
  drop_needless_recipes();
  results.sha256 = source->sha256;
  if (samples->scored()) results.method = samples->scored()->method;
  return {};
}

Result<void> ModelPlan::choose_places(const std::deque<Board>& boards, const Board& host_board) {
  for (const Board& board : boards) {
    const RunRequest& run = request.runs[board.request];
    for (const Backend* backend : run.backends) {
      const Place& place = places.emplace_back(EW_TRY(Place::of(board, *backend, run, sweep.cache)));
      if (!host && place.is_like_host()) host = &place;
    }
  }
  places_with_rows = places.size();
  if (!host) host = &places.emplace_back(EW_TRY(Place::of(host_board, reference_backend(), {}, sweep.cache)));
  return {};
}

Result<void> ModelPlan::add_jobs() {
  const bool needs_validation = !has_metric() || request.thresholds.min_cosine || request.thresholds.min_sqnr;
  for (size_t i = 0; i < places_with_rows; ++i) {
    const Place& place = places[i];
    for (const Recipe* recipe : chosen_recipes) {
      const size_t making = EW_TRY(making_for(*recipe, place));
      const QuantTarget* layout = makings[making].layout;
      results.variants.push_back(
          {.recipe = std::string(recipe->name),
           .device = place.board->name,
           .backend = place.backend->name,
           .target = place.target ? std::optional(TargetInfo::of(*place.target)) : std::nullopt,
           .limits = place.limits,
           .needs_score = has_metric(),
           .needs_validation = needs_validation,
           .variant_index = making,
           .quant_target = std::string(layout ? layout->name : "")});
    }
  }

  const bool has_samples = !request.scoring.data.path.empty() || !request.calibration.empty();
  const bool calibrates = samples
                              ? samples->calibrates()
                              : has_samples && std::ranges::any_of(chosen_recipes, &Recipe::uses_calibration);

  if (calibrates && sweep.request.wants(Stage::kCalibrate))
    calibrate = &sweep.jobs.add({Stage::kCalibrate, results.name}, {convert});
  std::vector<Trial> wanted;
  for (VariantResult& row : results.variants)
    wanted.push_back({row.variant_index, &places[wanted.size() / chosen_recipes.size()], &row});
  // Every change is measured from the float model on this machine, by way of the variant there.
  for (size_t i = 0; has_metric() && sweep.request.wants(Stage::kCompile) && i < makings.size(); ++i) {
    if (std::ranges::none_of(wanted,
                             [&](const Trial& trial) { return trial.making == i && trial.place == host; }))
      wanted.push_back({i, host});
  }
  for (size_t i = 0; i < makings.size(); ++i) {
    add_making_jobs(makings[i]);
    for (Trial& trial : wanted) {
      if (trial.making == i) trial.build = &build_for(makings[i], *trial.place);
    }
    if (i > 0 && makings[i].quantize)
      makings[i].trace = &sweep.jobs.add({.stage = Stage::kValidate,
                                          .model = results.name,
                                          .recipe = label_of(makings[i]),
                                          .is_advisory = true},
                                         {makings[i].quantize});
  }
  for (const Trial& trial : wanted) add_trial(trial);
  on_host.resize(makings.size());
  return {};
}

std::string ModelPlan::label_of(const Making& making) const {
  const bool is_usual = !making.layout || making.layout == request.recipe.target;
  return is_usual ? std::string(making.recipe->name)
                  : fmt::format("{}.for-{}", making.recipe->name, making.layout->name);
}

void ModelPlan::add_making_jobs(Making& making) {
  making.path = sweep.request.folder / fmt::format("{}.{}.onnx", results.name, label_of(making));
  if (sweep.request.wants(Stage::kQuantize))
    making.quantize = &sweep.jobs.add({Stage::kQuantize, results.name, label_of(making)},
                                      {convert, making.recipe->uses_calibration() ? calibrate : nullptr});
}

ModelPlan::Build& ModelPlan::build_for(Making& making, const Place& place) {
  const Backend& backend = *place.backend;
  bool is_shared = backend.runs_plans;
  for (Build& build : making.builds) {
    if (!backend.runs_plans || build.place->backend != &backend) continue;
    if (backend.options.empty() || build.place->engine.choices.given == place.engine.choices.given)
      return build;
    is_shared = false;
  }
  const std::string device = is_shared ? "" : place.board->name,
                    recipe = backend.runs_plans ? label_of(making) : std::string(making.recipe->name);
  std::string stem = fmt::format("{}.{}", results.name, recipe);
  if (!backend.runs_plans && device != "local") stem += "." + name_for_file(device);
  if (!backend.runs_plans && backend.extension != "." + backend.name) stem += "." + backend.name;
  Build& build = making.builds.emplace_back(
      Build{.place = &place, .path = sweep.request.folder / (stem + backend.extension)});
  if (!sweep.request.wants(Stage::kCompile)) return build;
  build.compile =
      &sweep.jobs.add({Stage::kCompile, results.name, recipe, device, backend.name}, {making.quantize});
  if (!backend.runs_plans && place.failure) sweep.jobs.fail(*build.compile, *place.failure);
  return build;
}

void ModelPlan::add_trial(const Trial& wanted) {
  Trial& trial = trials.emplace_back(wanted);
  const Place& place = *trial.place;
  const VariantResult* row = trial.row;
  const Job* last = trial.build->compile;
  const auto add = [&](Stage stage, bool applies, bool is_advisory = false) -> Job* {
    if (!applies || !last) return nullptr;
    Job& job = sweep.jobs.add({stage, results.name, row ? row->recipe : label_of(makings[trial.making]),
                               place.board->name, place.backend->name, is_advisory},
                              {last});
    if (job.is_left_out) return &job;
    if (place.failure) sweep.jobs.fail(job, *place.failure);
    if (!is_advisory) last = &job;
    return &job;
  };
  // Another back end sends what it needs as it loads.
  trial.send = add(Stage::kSend,
                   place.board->is_remote && place.backend->runs_plans && sweep.request.wants(Stage::kSend));
  trial.validate = add(Stage::kValidate, row != nullptr, row && !row->needs_validation);
  trial.evaluate = add(Stage::kEvaluate, has_metric());
  trial.benchmark = add(Stage::kBenchmark, row && place.facts.is_timed);
}

std::vector<Path> ModelPlan::files_planned() const {
  std::vector<Path> files;
  for (const Making& making : makings) {
    if (making.quantize) files.insert(files.end(), {making.path, VariantSource::data_path(making.path)});
    for (const Build& build : making.builds) {
      if (!build.compile) continue;
      files.push_back(build.path);
      if (const std::string& extension = build.place->backend->optional_sidecar; !extension.empty())
        files.push_back(sidecar_path(build.path, extension));
    }
  }
  return files;
}

std::vector<Path> ModelPlan::files_made(const OutputFolder& folder) const {
  std::vector<Path> files;
  for (const Making& making : makings) {
    if (making.quantized) files.push_back(making.path);
    if (making.quantized && making.quantized->weights) files.push_back(VariantSource::data_path(making.path));
    for (const Build& build : making.builds) {
      // What was built earlier, for a device that is now out of reach, still holds if the variant is the
      // same.
      if (build.place->failure && making.quantized && folder.is_unchanged(making.path))
        files.push_back(build.path);
      if (!build.compiled) continue;
      files.push_back(build.path);
      for (const auto& companion : build.compiled->sidecars)
        files.push_back(sidecar_path(build.path, companion.first));
    }
  }
  return files;
}

Result<void> ModelPlan::read_samples() {
  const Progress progress = progress_of({}, "data");
  EW_TRY(samples->hash(progress));
  if (samples->scored()) results.data_hash = samples->scored_key().name();
  if (calibrate && !sweep.request.is_dry)
    results.calibration = EW_TRY(samples->read_for_calibration(sweep.cache, progress));
  return {};
}

void ModelPlan::refresh_rows() {
  for (const Trial& trial : trials) {
    if (!trial.row) continue;
    VariantResult& row = *trial.row;
    const Making& making = makings[trial.making];
    const Build& build = *trial.build;
    if (making.quantized && !row.quantized)
      std::tie(row.model, row.quantized) = std::tie(making.path, making.quantized);
    if (build.compiled && !row.compiled)
      std::tie(row.artifact, row.compiled) = std::tie(build.path, build.compiled);
    const std::optional<Target>& target = trial.place->target;
    if (target && row.notes.empty() && !target->device->is_emulated() && !trial.place->facts.is_timed)
      row.notes.push_back(target->why_not_timed + ", so it is not timed");
    if (row.layer_errors.empty()) row.layer_errors = making.layer_errors;

    row.is_finished = true;
    for (const Job* planned : {convert, making.quantize, build.compile, trial.send, trial.validate,
                               trial.evaluate, trial.benchmark, making.trace}) {
      if (!planned) continue;
      const Job job = sweep.jobs.state_of(*planned);
      row.is_finished = row.is_finished && !job.is_due();
      if (job.failure && !job.is_advisory && !row.failure) row.failure = job.failure;
      if (job.status != JobStatus::kFailed || !job.is_advisory || trial.place->failure) continue;
      const std::string note =
          fmt::format("its {} were not validated: {}", planned == making.trace ? "layers" : "outputs",
                      job.failure->message());
      if (std::ranges::count(row.notes, note) == 0) row.notes.push_back(note);
    }
  }
  judge_variants(results, on_host);
}

Progress ModelPlan::progress_of(std::vector<const Job*> jobs, std::string_view subject) const {
  return sweep.jobs.progress_of(std::move(jobs), sweep.request.models.size() > 1
                                                     ? fmt::format("{}, {}", results.name, subject)
                                                     : std::string(subject));
}

}  // namespace edgewise
