#include "workflow/steps/quantize.h"

#include <fmt/format.h>

#include "compiler/formats/onnx_writer.h"
#include "workflow/steps/cached_file.h"

namespace edgewise {
namespace {

// With the name of its external data, which the model's file holds.
using CachedVariant = std::pair<Quantized, std::string>;

// An option counts only for the recipes that obey it, so that changing it leaves the others cached.
CacheKey quantize_key(const QuantizeJob& job) {
  const Recipe& recipe = job.recipe;
  const RecipeOptions& options = job.config.quantize.recipe;
  CacheKey key("quantize");
  key.add("model", job.model.key).add("recipe", "{}", recipe.name);
  key.add("external data", "{}", job.config.quantize.external_data);
  if (recipe.scheme.weights != QuantType::kFloat32) {
    key.add("options", "target {}, per tensor {}", job.layout.name, options.per_tensor);
    key.add("in float", "[{:?}], types [{:?}]", fmt::join(options.keep_float, ", "),
            fmt::join(options.keep_float_types, ", "));
  }
  if (recipe.scheme.is_weights_only()) key.add("block", "{}", options.block);
  if (recipe.scheme.ranges == CalibrationMethod::kPercentile) key.add("percentile", "{}", options.percentile);
  if (recipe.uses_calibration()) job.samples.calibration.describe(key);
  if (recipe.searches && job.samples.has_metric()) {
    const Budget& budget = job.config.budget;
    key.add("search", "drop {}, keep {}, seed {}", budget.max_drop, budget.kept_share.value_or(0),
            job.config.scoring.seed);
    job.samples.describe_scoring(key);
    job.cost_target->describe(key);
  }
  return key;
}

Result<Variant> make_variant(const QuantizeJob& job, const Progress& progress, Quantized& record) {
  const Recipe& recipe = job.recipe;
  const Graph& graph = job.model.graph;
  CalibrationSet& calibration = job.samples.calibration;
  if (const Result<void> suits = check_target_supports(recipe, job.layout); !suits.ok())
    return unsupported("{}", suits.error().message());
  if (recipe.needs_calibration() && !calibration.exists() && !is_quantized(graph))
    return invalid("recipe '{}' needs samples to calibrate on", recipe.name)
        .hint("give them with --calib or --data");

  RecipeOptions options = job.config.quantize.recipe;
  options.target = &job.layout;
  options.progress = progress;
  if (!recipe.searches || is_quantized(graph)) {
    if (recipe.uses_calibration() && calibration.exists())
      options.calibrator = EW_TRY(calibration.calibrator(options.threads, progress));
    return apply_recipe(recipe, graph, options);
  }

  const SearchSets sets = EW_TRY(job.samples.search_sets());
  CalibrationSet own = calibration;
  own.exclude_held_out(sets);
  options.calibrator = EW_TRY(own.calibrator(options.threads, progress));
  SearchResult found = EW_TRY(search_for_budget(
      {graph, recipe, options, sets, job.samples.scored->task, job.config.budget, *job.cost_target->target}));
  record.search = found.search;
  return std::move(found.variant);
}

Result<void> write_variant(const QuantizeJob& job, const Graph& graph, StepCache& cache, Quantized& record) {
  const Path data_path = external_data_path(job.path);
  const OnnxFiles files =
      EW_TRY(serialize_onnx(graph, {job.model.has_dynamic_batch, data_path.filename(),
                                    job.config.quantize.external_data, job.model.model->metadata()}));
  if (!files.data.empty()) {
    std::vector<std::span<const std::byte>> parts;
    for (const Tensor& part : files.data) parts.push_back(part.bytes());
    EW_TRY(write_file(data_path, parts, Durability::kDurable));
    record.weights = cache_file(EW_TRY(FileBytes::open(data_path)), cache);
  }
  EW_TRY(write_file(job.path, files.model));
  record.model = cache_file(EW_TRY(FileBytes::open(job.path)), cache);
  return {};
}

}  // namespace

std::optional<QuantizedVariant> recall_variant(Step& step, const QuantizeJob& job) {
  const auto restore = [&](const CachedFile& cached, const Path& path) {
    if (file_with_contents(cached, path)) return true;
    const std::optional<FileBytes> file = step.cache().read_file(cached.key);
    return file && (step.is_dry() || write_file(path, file->bytes()).ok());
  };
  std::optional<FileBytes> equalized;
  const auto cached = step.recall<CachedVariant>(quantize_key(job), [&](const CachedVariant& variant) {
    const auto& [record, data_name] = variant;
    if (record.equalized && !(equalized = step.cache().read_file(*record.equalized))) return false;
    const Path data_path = external_data_path(job.path);
    if (record.weights && (data_name != data_path.filename() || !restore(*record.weights, data_path)))
      return false;
    return restore(record.model, job.path);
  });
  return cached ? std::optional(QuantizedVariant{cached->first, equalized}) : std::nullopt;
}

std::optional<QuantizedVariant> quantize(Step& step, const QuantizeJob& job) {
  std::optional<FileBytes> equalized;
  const auto made = step.run<CachedVariant>(quantize_key(job), [&]() -> Result<CachedVariant> {
    Quantized record;
    const Variant variant = EW_TRY(make_variant(job, step.progress(), record));
    EW_TRY(write_variant(job, variant.graph, step.cache(), record));
    record.coverage = Coverage::of(variant.graph);
    record.notes = variant.notes;
    for (const std::string& note : record.notes) step.log(note);
    step.log(fmt::format("wrote {} bytes", record.bytes()));

    if (variant.equalized) {
      if (const Result<OnnxFiles> files = serialize_onnx(*variant.equalized, {});
          files.ok() && files->data.empty())
        record.equalized =
            step.cache().write_file(equalized.emplace(FileBytes::copy_of(bytes_of(files->model))).bytes());
    }
    return CachedVariant{record, external_data_path(job.path).filename()};
  });
  return made ? std::optional(QuantizedVariant{made->first, equalized}) : std::nullopt;
}

}  // namespace edgewise
