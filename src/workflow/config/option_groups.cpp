#include "workflow/config/option_groups.h"

#include <set>

#include "base/thread_pool.h"
#include "evaluation/tasks/task.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

using Scope = Option::Scope;
using OptionType = Option::Type;

// As taskset and sysfs write them: "4-7", "0,2".
Result<std::vector<int>> parse_cores(std::string_view text) {
  constexpr int kMaxCores = 1024;
  std::set<int> cores;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<std::string_view> ends = split(part, '-');
    const int first = parse_number<int>(ends.front()).value_or(-1);
    const int last = parse_number<int>(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= kMaxCores)
      return invalid("'{}' is not a list of cores", text).hint("write it as 4-7 or 0,2");
    for (int core = first; core <= last; ++core) cores.insert(core);
  }
  return std::vector(cores.begin(), cores.end());
}

Result<double> parse_fraction(std::string_view text) {
  const bool has_sign = text.ends_with('%');
  const double number = parse_number<double>(text.substr(0, text.size() - has_sign)).value_or(0);
  if (!(number > 0 && number <= 100))
    return invalid("'{}' is not a fraction", text).hint("write it as 99% or 0.99");
  return has_sign || number > 1 ? number / 100 : number;
}

Result<double> parse_milliseconds(std::string_view text) {
  const std::string_view digits = text.substr(0, text.size() - (text.ends_with("ms") ? 2 : 0));
  const double number = parse_number<double>(trim_blanks(digits)).value_or(0);
  if (!(number > 0 && number < 1e12)) return invalid("expected milliseconds, got '{}'", text);
  return number;
}

Result<Isa> parse_isa(std::string_view text) {
  if (Isa isa{}; parse_name(text, isa)) return isa;
  return invalid("unknown instruction set '{}'", text).hint("choose from: {}", join(names_of(Isa{})));
}

// An option whose text a function turns into its variable's value.
Option& add_parsed(OptionTable& table, const OptionTable::Name& name, auto& value, auto parse) {
  return table.add(name, OptionType::kText, [&value, parse](const std::string& text) -> Result<void> {
    value = EW_TRY(parse(text));
    return {};
  });
}

void add_run_options(OptionTable& table, Config& config) {
  SweepConfig& sweep = config.sweep;
  table.group("Steps", Scope::kCommandLine);
  table.comma_list({"only", "A,B", "Only these models, devices or steps, by name or pattern"}, sweep.only);
  table.toggle("dry-run", "Print the steps and which are cached, and run none", sweep.is_dry_run);
  table.toggle("keep-timings", "Take timings from the cache too", sweep.reuses_timings).in(Scope::kProject);
  table.text({"cluster", "ADDRESS", "Distribute the work on this Ray cluster: HOST:PORT or auto"},
             sweep.cluster);
  table.toggle("verbose", "Show each step's log as it is written", sweep.is_verbose).with_alias("-v");
  table
      .path({"device-yml", "FILE", "MACE's file of ssh devices, for its deployment file"}, sweep.mace_devices)
      .with_alias("--device_yml");

  table.group("Output", Scope::kProject);
  table.path({"output-dir", "DIR", "For the variants, results, report and logs (default out)"}, sweep.folder)
      .with_alias("-o")
      .output_file();
  table.repeated({"report", "FILE", "Also write this report; its extension gives the format"}, sweep.reports)
      .with_key("reports")
      .output_file();
  table
      .integer({"thumbnails", "N",
                fmt::format("Changed samples to show per variant (default {})", sweep.thumbnails)},
               sweep.thumbnails, 0, 100)
      .in(Scope::kModel);
  // A project file that a colleague wrote must not be able to send results anywhere.
  table.text({"post", "URL", "Send the JSON, or the error, to this collector"}, sweep.post)
      .in(Scope::kCommandLine);
}

}  // namespace

void add_model_options(OptionTable& table, ModelConfig& model) {
  table.group("Reading the model");
  table
      .repeated({"shape", "NAME=1x3x224x224", "Fix an input's dynamic shape; a dynamic batch becomes 1"},
                model.shapes)
      .with_key("shapes")
      .mapping()
      .accepts_yaml_list();
  table
      .repeated({"const", "NAME=VALUE", "Fix an input to a number, a comma list or a .npy file"},
                model.constants)
      .with_key("constants")
      .mapping()
      .accepts_yaml_list();
  table.comma_list({"outputs", "A,B", "Cut the model at these tensors"}, model.outputs);
}

void add_preprocess_options(OptionTable& table, PreprocessOptions& preprocess) {
  table.group("Preprocessing");
  table
      .text({"preprocess", "PRESET", join(preprocess_presets()) + ", or a YAML or JSON file"},
            preprocess.preset)
      .with_choices(preprocess_presets())
      .or_other()
      .file = Option::File::kInputOrChoice;
  table.integer({"resize", "N", "The short side before the crop"}, preprocess.resize, 1);
  table.numbers({"mean", "A[,B,C]", "The mean to subtract, in 0..1 (0..255 for caffe and raw)"},
                preprocess.mean);
  table.numbers({"std", "A[,B,C]", "The standard deviation to divide by, on the same scale"},
                preprocess.deviation);
  table.toggle("bgr", "The model takes BGR (--bgr=false: RGB)", preprocess.bgr);
  table.text({"fit", "HOW", join(names_of(Fit{}))}, preprocess.fit).with_choices(names_of(Fit{}));
  table.integer({"pad", "N", "The pixel value around a letterbox"}, preprocess.pad, 0, 255);
  table
      .text({"anchor", "WHERE", "Where a letterbox puts the image: " + join(names_of(Anchor{}))},
            preprocess.anchor)
      .with_choices(names_of(Anchor{}));
  table.text({"interpolation", "HOW", join(names_of(Interpolation{}))}, preprocess.interpolation)
      .with_choices(names_of(Interpolation{}));
  table
      .text({"rounding", "HOW", "How crops and letterboxes round sizes: " + join(names_of(Rounding{}))},
            preprocess.rounding)
      .with_choices(names_of(Rounding{}));
  table.toggle("exif", "Apply the EXIF orientation (--exif=false: ignore it)", preprocess.exif);
}

void add_scoring_options(OptionTable& table, ScoringOptions& scoring) {
  DataSource& data = scoring.data;
  table.group("Data");
  table.path({"data", "PATH", "A folder of images, a label list, COCO, YOLO, .npy, .npz, CIFAR or IDX"},
             data.path);
  table.path({"labels", "FILE", "The labels, if they are not found beside the data"}, data.labels);
  table.toggle("no-labels", "Ignore the labels, and compare with the float model", data.wants_labels, false)
      .excluding({"labels"});
  table.path({"classes", "FILE", "The names of the classes, in the model's order"}, data.classes_file);
  table
      .text({"label-in-name", "WHERE", "The label is the first or the last part of a file's name"},
            data.label_in_name)
      .with_choices(std::array{"first", "last"});
  table.text({"label-column", "NAME", "The column of Arrow or Parquet files that holds the label"},
             data.label_column);
  table.text({"task", "TASK", join(task_names()) + "; default: by labels and model"}, scoring.task_name)
      .with_choices(task_names());
  table.integer({"limit", "N", "Score a seeded, stratified subset of N samples"}, scoring.limit, 1);
  table.integer({"seed", "N", "The seed of samples and random inputs (default 0)"}, scoring.seed, 0);
  table.number({"expect", "SCORE", "Exit with 1, and diagnose, below this score: 0.76 or 76"},
               scoring.expected, 0, 100);
  table.toggle("no-diagnosis", "Do not look for the cause of a low score", scoring.diagnoses, false);
  add_preprocess_options(table, scoring.preprocess);
  ClassMapping& mapping = scoring.task.mapping;
  table.group("Classes");
  table.integer({"label-offset", "N", "Added to each label: 1 if the model has a background class"},
                mapping.label_offset, -(1 << 20), 1 << 20);
  table.comma_list({"class-order", "A,B",
                    fmt::format("The classes in the model's order, {} or {}", kOrderAsText, kOrderByName)},
                   mapping.class_order);
  for (const TaskDefinition& task : tasks()) task.add_options(table, scoring.task);
}

void add_quantize_options(OptionTable& table, Config& config) {
  QuantizeConfig& quantize = config.quantize;
  RecipeOptions& recipe = quantize.recipe;
  recipe.threads = available_cores();
  table.group("Quantization");
  table.path({"calib", "PATH", "Calibration samples, or a saved calibration; default: some of --data"},
             quantize.calibration);
  table.integer(
      {"calib-samples", "N",
       fmt::format("Calibrate on a seeded sample of at most N (default {})", quantize.calibration_samples)},
      quantize.calibration_samples, 1);
  add_parsed(table,
             {"target", "ENGINE",
              "Place Q/DQ nodes for " + join(quant_targets(), [](const QuantTarget& t) { return t.name; })},
             recipe.target, find_quant_target)
      .with_choices(quant_targets(), &QuantTarget::name);
  table.toggle("per-tensor", "Quantize weights per tensor, not per channel", recipe.per_tensor);
  table.integer({"block", "N", "Weights per scale in int4 recipes: 16, 32, 64 or 128 (default)"},
                recipe.block, 1);
  table.number(
      {"percentile", "P", fmt::format("Where int8-percentile clips (default {})", recipe.percentile)},
      recipe.percentile, 50, 100);
  table.comma_list(
      {"keep-float", "A,B", "Nodes to keep in float32, by name or by a pattern such as '/head/*'"},
      recipe.keep_float);
  table.comma_list({"keep-float-types", "A,B", "Operator types to keep in float32: Gemm, DepthwiseConv, Add"},
                   recipe.keep_float_types);
  table.toggle("external-data", "Put the weights in a file beside the model, as is done past 2 GiB",
               quantize.external_data);
  table.toggle("fresh", "Take no step's result from the cache", config.ignores_cache).in(Scope::kCommandLine);

  AccuracyBudget& budget = config.budget;
  table.group("Budgets");
  table
      .number({"max-drop", "POINTS",
               fmt::format("Allowed loss in the primary metric, in points (default {})", budget.max_drop)},
              budget.max_drop, 0, 100)
      .excluding({"keep"});
  add_parsed(table, {"keep", "99%", "The fraction of the float model's score that a variant must keep"},
             budget.min_relative_score, parse_fraction);
  table.size({"max-size", "SIZE", "The size that the shipped file may have"}, config.limits.size_bytes)
      .in(Scope::kModelOrDevice);
}

void add_validation_options(OptionTable& table, Config& config) {
  table.group("Validation");
  table.number({"min-cosine", "C", "Minimum cosine; default: 0.999 (fp32), 0.995 (fp16), 0.98 (integers)"},
               config.thresholds.min_cosine, -1, 1);
  table.number({"min-sqnr", "DB", "Minimum SQNR; default: 27 (fp32), 20 (fp16), 14 (integers)"},
               config.thresholds.min_sqnr, -300, 300);
  table.numbers(
      {"input-range", "LOW,HIGH", "The range of random inputs, used without samples (default -1,1)"},
      config.input_range);
}

void add_timing_options(OptionTable& table, TimingConfig& timing) {
  constexpr double kSecondsInAWeek = 7 * 24 * 3600;
  const runner::Schedule defaults;
  table.group("Timing");
  table.integer(
      {"warmup", "N", fmt::format("Untimed runs after each load (default {})", defaults.warmup_runs)},
      timing.warmup, 1, runner::kMaxRuns);
  table.integer({"runs", "N",
                 fmt::format("Timed runs in a round; default: at least {} runs and {} s", defaults.min_runs,
                             defaults.min_seconds)},
                timing.runs, 1, runner::kMaxRuns);
  table.integer({"rounds", "N", "Rounds after each load (default 1)"}, timing.rounds, 1, runner::kMaxRounds);
  table.integer({"restarts", "N", "Load the model N more times (default 0)"}, timing.restarts, 0, 100);
  table
      .number({"duration", "S", "Run for S seconds without a pause, in place of runs and rounds"},
              timing.duration, 0.01, kSecondsInAWeek)
      .excluding({"runs", "rounds"});
}

void add_target_options(OptionTable& table, TargetConfig& target) {
  EngineRequest& engine = target.engine;
  const auto add_cores = [&target](const std::string& text) -> Result<void> {
    target.cores.push_back(EW_TRY(parse_cores(text)));
    return {};
  };
  table.group("Device and back end", Scope::kModelOrDevice);
  table
      .repeated({"device", "DEVICE", "local (default), ssh://USER@HOST, adb://SERIAL, qemu://CPU or a name"},
                target.devices)
      .in(Scope::kCommandLine);
  table
      .toggle("share-data", "Split the samples among the devices, which must be identical",
              target.shares_data)
      .in(Scope::kProject);
  table
      .comma_list({"backend", "NAME",
                   join(backends(), [](const Backend* b) { return b->name; }) + ", or a project's runner"},
                  target.backends)
      .with_key("backends")
      .with_choices(backends(), &Backend::name)
      .or_other();
  table.integer({"threads", "N", "Inference threads; default: the device's big cores, up to 4"},
                engine.threads, 1, runner::kMaxThreads);
  table.add({"cores", "LIST", "Pin the threads to these cores, as in 4-7"}, OptionType::kList, add_cores)
      .accepts_yaml_list();
  add_parsed(table, {"isa", "ISA", "scalar, avx2, neon and so on; default: the best that the CPU has"},
             engine.isa, parse_isa)
      .with_choices(names_of(Isa{}));
  table.toggle("tune", "Time each layer's kernels on the device, and keep the fastest", engine.load.tune);
  table.toggle("no-cache", "Bypass the caches of packed weights and vendors' artifacts",
               engine.load.use_cache, false);
  add_backend_options(table, backend_options(), engine.flags);
  add_device_options(table, target.device_flags);
}

void add_backend_options(OptionTable& table, std::span<const BackendOption> options,
                         BackendOptionValues& flags) {
  using Kind = BackendOption::Kind;
  table.group("Back ends", Scope::kModelOrDevice);
  for (const BackendOption& own : options) {
    if (own.kind == Kind::kToggle) {
      table.add_toggle(std::string(own.name), std::string(own.help), [&flags, own](bool is_on) {
        if (is_on) flags.values.emplace_back(own.name, "");
      });
      continue;
    }
    const auto parse = [&flags, own](const std::string& text) {
      for (const std::string_view value :
           own.kind == Kind::kCommaList ? split(text, ',') : std::vector<std::string_view>{text})
        flags.values.emplace_back(own.name, value);
      return Result<void>();
    };
    Option& option = table.add({std::string(own.name), std::string(own.value), std::string(own.help)},
                               own.kind <= Kind::kHostFile ? OptionType::kText : OptionType::kList, parse);

    if (own.kind == Kind::kRepeated || own.kind == Kind::kAssignments) option.key += "s";
    if (!own.choices.empty()) option.with_choices(split(own.choices, ' '));
    if (own.kind == Kind::kAssignments) option.mapping();
    if (own.kind == Kind::kHostFile) option.input_file();
  }
}

void add_device_options(OptionTable& table, DeviceOptionValues& flags) {
  table.group("Reaching a device (for one device alone, write ADDRESS?NAME=VALUE&NAME=VALUE)",
              Scope::kDevice);
  for (const DeviceOption& own : device_options()) {
    const auto parse = [&flags, own](const std::string& text) {
      flags.emplace_back(own.name, text);
      DeviceSettings checked;
      return own.set(checked, text);
    };
    Option& option = table.add({std::string(own.name), std::string(own.value), std::string(own.help)},
                               OptionType::kText, parse);
    if (own.is_host_file) option.input_file();
  }
}

void add_sweep_options(OptionTable& table, Config& config) {
  add_scoring_options(table, config.scoring);
  table.group("Quantization");
  table
      .comma_list({"recipes", "A,B", "The variants to make beside fp32, or all; default: fp16,int8-max,int8"},
                  config.sweep.recipes)
      .with_choices(recipes(), &Recipe::name)
      .with_choices(std::array{"all"});
  add_quantize_options(table, config);

  ResourceBudget& limits = config.limits;
  table.group("Budgets", Scope::kModelOrDevice);
  add_parsed(table, {"max-latency", "MS", "The median latency that a variant may have"}, limits.latency_ms,
             parse_milliseconds);
  table.size({"max-memory", "SIZE", "The peak memory that a variant may take, as in 100MB"},
             limits.memory_bytes);

  add_run_options(table, config);
  add_validation_options(table, config);
  add_model_options(table, config.model);
  add_timing_options(table, config.timing);
  add_target_options(table, config.target);
}

const OptionTable& sweep_options() {
  static Config unused;
  static const OptionTable table = [] {
    OptionTable options;
    add_sweep_options(options, unused);
    return options;
  }();
  return table;
}

}  // namespace edgewise
