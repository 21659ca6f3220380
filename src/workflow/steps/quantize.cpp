#include "workflow/steps/quantize.h"

#include <fmt/format.h>

#include "compiler/formats/onnx_writer.h"
#include "workflow/steps/cached_file.h"

namespace edgewise {
namespace {

// A variant, and the name of its external data file. The ONNX file refers to that name.
using CachedVariant = std::pair<Quantized, std::string>;

// An option counts only for the recipes that obey it, so that changing it leaves the others cached.
CacheKey quantize_key(const QuantizeArgs& args) {
  const Recipe& recipe = args.recipe;
  const RecipeOptions& options = args.config.quantize.recipe;
  CacheKey key("quantize");
  key.add("model", args.model.key).add("recipe", "{}", recipe.name);
  key.add("external data", "{}", args.config.quantize.external_data);
  if (recipe.scheme.weights != QuantType::kFloat32) {
    key.add("options", "target {}, per tensor {}", args.quant_target.name, options.per_tensor);
    key.add("in float", "[{:?}], types [{:?}]", fmt::join(options.keep_float, ", "),
            fmt::join(options.keep_float_types, ", "));
  }
  if (recipe.scheme.is_weights_only()) key.add("block", "{}", options.block);
  if (recipe.scheme.ranges == CalibrationMethod::kPercentile) key.add("percentile", "{}", options.percentile);
  if (recipe.uses_calibration()) args.samples.calibration.add_to_key(key);
  if (recipe.is_mixed_precision && args.samples.has_metric()) {
    const AccuracyBudget& budget = args.config.budget;
    key.add("search", "drop {}, keep {}, seed {}", budget.max_drop, budget.min_relative_score.value_or(0),
            args.config.scoring.seed);
    key.add("size", "{}", args.config.limits.size_bytes.value_or(0));
    key.add("calibrates on", "{}", args.config.quantize.calibration.empty() ? "the search half" : "--calib");
    args.samples.add_scoring_to_key(key);
    args.cost_target->add_to_key(key);
  }
  return key;
}

Result<Variant> make_variant(const QuantizeArgs& args, const Progress& progress, Quantized& record) {
  const Recipe& recipe = args.recipe;
  const Graph& graph = args.model.graph;
  CalibrationSet& calibration = args.samples.calibration;
  if (const Result<void> suits = check_target_supports(recipe, args.quant_target); !suits.ok())
    return unsupported("{}", suits.error().message());
  if (recipe.needs_calibration() && !calibration.exists() && !has_quantized_activations(graph))
    return invalid("recipe '{}' needs samples to calibrate on", recipe.name)
        .hint("give them with --calib or --data");

  RecipeOptions options = args.config.quantize.recipe;
  options.target = &args.quant_target;
  options.progress = progress;
  if (!recipe.is_mixed_precision || has_quantized_activations(graph)) {
    if (recipe.uses_calibration() && calibration.exists())
      options.calibrator = EW_TRY(calibration.calibrator(options.threads, progress));
    return apply_recipe(recipe, graph, options);
  }

  const SearchSets sets = EW_TRY(args.samples.search_sets());
  CalibrationSet own = calibration;
  own.exclude_held_out(sets);
  options.calibrator = EW_TRY(own.calibrator(options.threads, progress));
  SearchResult found =
      EW_TRY(search_for_budget({graph, recipe, options, sets, args.samples.scored->task, args.config.budget,
                                args.config.limits.size_bytes, *args.cost_target->probed}));
  record.search = found.search;
  return std::move(found.variant);
}

Result<void> write_variant(const QuantizeArgs& args, const Graph& graph, StepCache& cache,
                           Quantized& record) {
  const Path data_path = external_data_path(args.path);
  const OnnxFiles files =
      EW_TRY(serialize_onnx(graph, {args.model.has_dynamic_batch, data_path.filename(),
                                    args.config.quantize.external_data, args.model.model->metadata()}));
  if (!files.data.empty()) {
    std::vector<std::span<const std::byte>> parts;
    for (const Tensor& part : files.data) parts.push_back(part.bytes());
    EW_TRY(write_file(data_path, parts, Durability::kDurable));
    record.weights = cache_file(EW_TRY(FileBytes::open(data_path)), cache);
  }
  EW_TRY(write_file(args.path, files.model));
  record.model = cache_file(EW_TRY(FileBytes::open(args.path)), cache);
  return {};
}

}  // namespace

std::optional<QuantizedVariant> load_cached_variant(Step& step, const QuantizeArgs& args) {
  const auto restore = [&](const CachedFile& cached, const Path& path) {
    if (file_with_contents(cached, path)) return true;
    const std::optional<FileBytes> file = step.cache().read_file(cached.key);
    return file && (step.is_dry_run() || write_file(path, file->bytes()).ok());
  };
  std::optional<FileBytes> equalized;
  const auto cached = step.load_cached<CachedVariant>(quantize_key(args), [&](const CachedVariant& variant) {
    const auto& [record, data_name] = variant;
    if (record.equalized && !(equalized = step.cache().read_file(*record.equalized))) return false;
    const Path data_path = external_data_path(args.path);
    if (record.weights && (data_name != data_path.filename() || !restore(*record.weights, data_path)))
      return false;
    return restore(record.model, args.path);
  });
  return cached ? std::optional(QuantizedVariant{cached->first, equalized}) : std::nullopt;
}

std::optional<QuantizedVariant> quantize(Step& step, const QuantizeArgs& args) {
  std::optional<FileBytes> equalized;
  const auto made = step.run<CachedVariant>(quantize_key(args), [&]() -> Result<CachedVariant> {
    Quantized record;
    const Variant variant = EW_TRY(make_variant(args, step.progress(), record));
    EW_TRY(write_variant(args, variant.graph, step.cache(), record));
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
    return CachedVariant{record, external_data_path(args.path).filename()};
  });
  return made ? std::optional(QuantizedVariant{made->first, equalized}) : std::nullopt;
}

}  // namespace edgewise
