#include <fmt/format.h>

#include "compiler/quant/float_recipes.h"
#include "targets/backends/backend.h"
#include "targets/devices/host_load.h"
#include "workflow/cluster/cluster.h"
#include "workflow/sweep/artifacts.h"
#include "workflow/sweep/stages.h"

namespace edgewise {
namespace {

using Making = ModelPlan::Making;

class Maker {
 public:
  explicit Maker(ModelPlan& plan)
      : plan_(plan),
        jobs_(plan.sweep.jobs),
        cache_(plan.sweep.cache),
        source_(*plan.source),
        samples_(*plan.samples) {}

  Result<void> run() {
    EW_TRY(step([&] { convert(); }));
    for (Making& making : plan_.makings) recall_variant(making);
    if (plan_.sweep.request.uses_cluster()) EW_TRY(delegate_makings());
    if (plan_.calibrate) EW_TRY(step([&] { calibrate(); }));
    for (Making& making : plan_.makings) {
      EW_TRY(step([&] {
        quantize(making);
        for (ModelPlan::Build& build : making.builds) compile(making, build);
      }));
    }
    return {};
  }

  void run_for_cluster(std::optional<int64_t> index) {
    convert();
    for (Making& making : plan_.makings) recall_variant(making);
    Making* making = index && *index < std::ssize(plan_.makings) ? &plan_.makings[*index] : nullptr;
    if (plan_.calibrate && (!making || making->recipe->uses_calibration())) calibrate();
    if (making) quantize(*making);
  }

 private:
  // A search times layers on a device, so it stays here, as does all that is for one device.
  Result<void> delegate_makings() {
    const auto is_cached = [&](Depth depth) { return cache_.read(calibration_at(depth).key()).has_value(); };
    if (const std::optional<Depth> depth = needed_depth();
        plan_.calibrate && depth && !is_cached(*depth) && !is_cached(Depth::kMoments))
      EW_TRY(delegate(plan_, {{{RemoteTask::Kind::kCalibrate}, {plan_.calibrate}}}));
    std::vector<Delegation> delegations;
    for (int64_t index = 0; const Making& making : plan_.makings) {
      if (making.quantize && making.quantize->is_due() && !making.recipe->searches)
        delegations.push_back({{RemoteTask::Kind::kMake, index}, {making.quantize}});
      ++index;
    }
    EW_TRY(delegate(plan_, std::move(delegations)));
    for (Making& making : plan_.makings) recall_variant(making);
    return {};
  }

  // Between two, another process may take a timing.
  Result<void> step(const std::function<void()>& work) {
    const HostLoad load(plan_.sweep.request.notice, !is_dry());
    work();
    return plan_.sweep.update([] {});
  }

  bool is_dry() const { return plan_.sweep.request.is_dry; }

  void convert() {
    const auto has_open_batch = jobs_.recall_or_perform<bool>(
        *plan_.convert, CacheKey("convert").add("model", source_.key), [&]() -> Result<bool> {
          for (const Port& input : source_.variants.graph.input_ports())
            jobs_.log(*plan_.convert, fmt::format("input '{}' is {}", input.name, input.type));
          return source_.model.has_open_batch(source_.import);
        });
    source_.variants.has_open_batch = has_open_batch.value_or(false);
  }

  CacheKey calibration_at(Depth depth) const {
    CacheKey cache_key("calibrate");
    samples_.describe_calibration(
        cache_key.add("model", source_.key).add("moments", "{}", depth == Depth::kMoments));
    return cache_key;
  }

  // Empty where all that it serves is made.
  std::optional<Depth> needed_depth() const {
    std::optional<Depth> depth;
    if (!plan_.sweep.request.wants(Stage::kQuantize)) depth = Depth::kRanges;
    for (const Making& making : plan_.makings) {
      if (making.quantized || !making.recipe->uses_calibration()) continue;
      depth = making.recipe->scheme.needs_moments() ? Depth::kMoments : depth.value_or(Depth::kRanges);
    }
    return depth;
  }

  void calibrate() {
    Job& job = *plan_.calibrate;
    const std::optional<Depth> needed = needed_depth();
    if (!needed) return jobs_.spare(job);
    const Depth depth = *needed;
    if (!is_dry()) calibrator_ = samples_.take_calibrator(depth, plan_.progress_of({&job}, "calibration"));
    const auto is_usable = [&](const Hash& key) {
      const std::optional<FileBytes> file = cache_.read_file(key);
      return file && (is_dry() || calibrator_->learn(file->bytes()).ok());
    };
    // The deeper one holds the other.
    for (const Depth enough : {depth, Depth::kMoments})
      jobs_.recall<Hash>(job, calibration_at(enough), is_usable);
    jobs_.perform<Hash>(job, calibration_at(depth), [&]() -> Result<Hash> {
      EW_TRY(calibrator_->statistics_of(EW_TRY(float_baseline(source_.variants.graph)), depth));
      return cache_.write_file(calibrator_->serialize());
    });
  }

  // The first place that can be timed, where `auto` measures its costs.
  const Place& costing_place() const {
    const Place& first = plan_.places[0];
    return first.failure || first.board->is_emulated || !first.backend->is_reference() ? *plan_.host : first;
  }

  RecipeOptions options_for(const Making& making) const {
    RecipeOptions options = plan_.request.recipe;
    if (making.layout) options.target = making.layout;
    return options;
  }

  // An option counts only for the recipes that obey it, so that changing it leaves the others cached.
  CacheKey cache_key_of(const Making& making) const {
    const Recipe& recipe = *making.recipe;
    const RecipeOptions options = options_for(making);
    CacheKey cache_key("quantize");
    cache_key.add("model", source_.key).add("recipe", "{}", recipe.name);
    cache_key.add("file", "{}, external data {}", making.path.filename().string(),
                  plan_.request.external_data);
    if (recipe.scheme.weights != Numbers::kFloat32) {
      cache_key.add("options", "target {}, per tensor {}", options.target->name, options.per_tensor);
      cache_key.add("in float", "[{:?}], types [{:?}]", fmt::join(options.keep_float, ", "),
                    fmt::join(options.keep_float_types, ", "));
    }
    if (recipe.scheme.is_weights_only()) cache_key.add("block", "{}", options.block);
    if (recipe.scheme.ranges == RangeRule::kPercentile) cache_key.add("percentile", "{}", options.percentile);
    if (recipe.uses_calibration()) samples_.describe_calibration(cache_key);
    if (recipe.searches && samples_.has_metric()) {
      const Budget& budget = plan_.request.budget;
      cache_key.add("search", "drop {}, keep {}, seed {}", budget.max_drop, budget.kept_share.value_or(0),
                    plan_.request.scoring.seed);
      samples_.describe_scoring(cache_key);
      costing_place().describe(cache_key, false);
    }
    return cache_key;
  }

  // Puts the cache's copy at `path`, unless that holds it already.
  bool restore(const CachedFile& kept, const Path& path) const {
    if (const Result<FileBytes> there = FileBytes::open(path);
        there.ok() && Hash::of(there->bytes()) == kept.key)
      return true;
    const std::optional<FileBytes> file = cache_.read_file(kept.key);
    return file && (is_dry() || write_file(path, file->bytes()).ok());
  }

  Result<CachedFile> keep(const Path& path) {
    const FileBytes file = EW_TRY(FileBytes::open(path));
    return CachedFile{cache_.write_file(file.bytes()), std::ssize(file.bytes()), sha256_of_file(file)};
  }

  void recall_variant(Making& making) {
    if (!making.quantize || making.quantized) return;
    making.quantized =
        jobs_.recall<Quantized>(*making.quantize, cache_key_of(making), [&](const Quantized& kept) {
          if (kept.equalized && !(making.equalized = cache_.read_file(*kept.equalized))) return false;
          return (!kept.weights || restore(*kept.weights, VariantSource::data_path(making.path))) &&
                 restore(kept.model, making.path);
        });
  }

  Result<Variant> apply(const Making& making, Quantized& record) {
    const Recipe& recipe = *making.recipe;
    const Graph& graph = source_.variants.graph;
    RecipeOptions options = options_for(making);
    if (const Result<void> suits = check_suits(recipe, *options.target); !suits.ok())
      return unsupported("{}", suits.error().message());
    options.calibrator = calibrator_ ? &*calibrator_ : nullptr;
    options.progress = plan_.progress_of({making.quantize}, recipe.name);
    if (recipe.needs_calibration() && !calibrator_ && !is_quantized(graph))
      return invalid("it needs samples to calibrate on").hint("give them with --calib or --data");
    if (!recipe.searches) return apply_recipe(recipe, graph, options);
    if (!samples_.scored()) return invalid("it needs samples to score").hint("give them with --data");
    if (!samples_.has_metric()) return lacks_task_metric();
    const ScoringOptions& scoring = plan_.request.scoring;
    const SearchSets sets = EW_TRY(SearchSets::of(samples_.scored()->loader, scoring.seed));
    std::optional<Calibrator> apart =
        calibrator_ ? samples_.calibrator_for(sets, options.progress) : std::nullopt;
    if (apart) options.calibrator = &*apart;
    Found found = EW_TRY(search_for_budget({graph, recipe, options, sets, samples_.scored()->task,
                                            plan_.request.budget, *costing_place().target}));
    record.search = found.search;
    return std::move(found.variant);
  }

  void quantize(Making& making) {
    if (!making.quantize || making.quantized) return;
    making.quantized =
        jobs_.perform<Quantized>(*making.quantize, cache_key_of(making), [&]() -> Result<Quantized> {
          Quantized record;
          const Variant variant = EW_TRY(apply(making, record));
          const int64_t bytes = EW_TRY(source_.variants.write(variant.graph, making.path));
          record.model = EW_TRY(keep(making.path));
          if (bytes > record.model.bytes)
            record.weights = EW_TRY(keep(VariantSource::data_path(making.path)));
          record.coverage = Coverage::of(variant.graph);
          record.notes = variant.notes;
          for (const std::string& note : record.notes) jobs_.log(*making.quantize, note);
          jobs_.log(*making.quantize, fmt::format("wrote {} bytes", bytes));
          making.equalized.reset();
          const Result<OnnxFiles> equalized =
              variant.equalized ? serialize_onnx(*variant.equalized, {}) : invalid("there is none");
          if (equalized.ok() && equalized->data.empty())
            record.equalized = cache_.write_file(
                making.equalized.emplace(FileBytes::copy_of(bytes_of(equalized->model))).bytes());
          return record;
        });
  }

  CompileRequest fitting_for(const Job& job) const {
    return {.normalization = samples_.normalization(),
            .log = [this, &job](const std::string& text) { jobs_.log(job, text); }};
  }

  // From the file, so that what is measured is what the user will ship.
  Result<void> lay_out(Artifact artifact, ModelPlan::Build& build) const {
    if (is_dry()) return {};
    for (const auto& companion : artifact.sidecars)
      EW_TRY(plan_.sweep.claim(sidecar_path(build.path, companion.first)));
    EW_TRY(write_artifact(*build.place->backend, artifact, build.path, source_.files));
    artifact.file = EW_TRY(FileBytes::open(build.path));
    build.artifact = std::move(artifact);
    return {};
  }

  Result<Compiled> build_afresh(const Making& making, ModelPlan::Build& build) {
    const Place& place = *build.place;

    Artifact artifact = EW_TRY(
        place.backend->import_model(EW_TRY(Model::open(making.path)), {source_.variants.variant_import()}));
    if (place.backend->runs_plans)
      artifact = EW_TRY(Target::portable(*place.backend, place.engine.choices).compile(artifact));
    else
      artifact = EW_TRY(on_any_board<Artifact>(*place.target, [&](const Target& target) {
        plan_.progress_of({build.compile}, making.recipe->name)("building for " + place.backend->name, 0, 1);
        return target.compile(artifact, fitting_for(*build.compile));
      }));
    for (const std::string& note : artifact.notes) jobs_.log(*build.compile, note);
    EW_TRY(lay_out(artifact, build));
    return keep_artifact(artifact, cache_);
  }

  void compile(const Making& making, ModelPlan::Build& build) {
    if (!build.compile || !making.quantized) return;
    const Place& place = *build.place;
    CacheKey cache_key("compile");
    cache_key.add("model", source_.key)
        .add("back end", "{}", place.facts.engine)
        .add("variant", making.quantized->model.key);
    if (making.quantized->weights) cache_key.add("weights", making.quantized->weights->key);
    if (!place.backend->runs_plans) cache_key.add("device", "{}", place.board->identity);
    if (place.backend->runs_plans && !place.backend->options.empty())
      cache_key.add("flags", "{}", place.engine.choices.describe());
    describe_fitting(*place.backend, fitting_for(*build.compile), cache_key);
    build.compiled = jobs_.recall<Compiled>(*build.compile, cache_key, [&](const Compiled& kept) {
      if (kept.sidecars.empty() && restore(kept.artifact, build.path)) {
        const Result<FileBytes> file = FileBytes::open(build.path);
        if (file.ok() && !is_dry()) build.artifact = {kept.facts, *file};
        return file.ok() || is_dry();
      }
      const std::optional<Artifact> artifact = recall_artifact(kept, cache_);
      return artifact && lay_out(*artifact, build).ok();
    });
    if (!build.compiled)
      build.compiled =
          jobs_.perform<Compiled>(*build.compile, cache_key, [&] { return build_afresh(making, build); });
  }

  ModelPlan& plan_;
  JobList& jobs_;
  StepCache& cache_;
  ImportedModel& source_;
  SweepSamples& samples_;
  std::optional<Calibrator> calibrator_;
};

}  // namespace

Result<void> make_variants(ModelPlan& plan) { return Maker(plan).run(); }
void make_for_cluster(ModelPlan& plan, std::optional<int64_t> making) { Maker(plan).run_for_cluster(making); }

}  // namespace edgewise
