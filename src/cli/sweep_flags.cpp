#include "cli/sweep_flags.h"

#include "base/text.h"
#include "report/sweep/reports.h"

namespace edgewise::cli {

void SweepFlags::declare(Flags& flags) {
  constexpr int64_t kMostThumbnails = 100;
  scoring.declare_data(flags, ScoringFlags::Role::kOptional);
  recipe.declare_inputs(flags, "Samples to calibrate on, or a saved file; default: some of --data");
  flags.text({"--max-latency", "MS", "The median latency that a variant may have"}, max_latency);
  flags.size({"--max-memory", "SIZE", "The peak memory that it may take, as in 100MB"}, limits.memory_bytes);
  flags.size({"--max-size", "SIZE", "The size of the file that ships"}, limits.size_bytes);
  flags.comma_list({"--recipes", "A,B", "Or all. Default: fp16, int8-max and int8. fp32 is always added"},
                   recipes);
  flags.among(names_in(edgewise::recipes(), &Recipe::name));
  flags.among(std::array{"all"});
  flags.text({"-o,--output-dir", "DIR", "For the variants, the results and the logs (default out)"}, folder);

  flags.group("Jobs");
  flags.comma_list({"--only", "A,B", "Just these models, devices or stages, by name or pattern"}, only);
  flags.toggle("--dry-run", "Print the jobs and which are cached, and do none", is_dry);
  flags.toggle("--keep-timings", "Take timings from the cache too", keeps_timings);
  flags.toggle("--fresh", "Do every job again, whatever the cache has", is_fresh);
  flags.text({"--cluster", "ADDRESS", "Share the work out on this Ray cluster: HOST:PORT or auto"}, cluster);
  flags.toggle("-v,--verbose", "Show each job's log as it is written", is_verbose);
  flags.text({"--device-yml,--device_yml", "FILE", "MACE's file of ssh boards, for its deployment file"},
             mace_devices);

  flags.group("Reports, beside results.json and report.html");
  flags.repeated(
      {"--report", "FILE",
       "Also write a " + join(report_formats(), [](const ReportFormat& f) { return f.extension; })},
      reports);
  flags.integer({"--thumbnails", "N",
                 fmt::format("Changed samples to show for each variant (default {})", kDefaultThumbnails)},
                thumbnails, 0, kMostThumbnails);
  flags.text({"--post", "URL", "Send the JSON, or the error, to this collector"}, post);

  flags.group("Validation (a threshold that is given is a budget)");
  flags.number({"--min-cosine", "C", "Of each output; default: by the precision, as for validate"},
               thresholds.min_cosine, -1, 1);
  flags.number({"--min-sqnr", "DB", "Default: what that cosine comes to"}, thresholds.min_sqnr, -300, 300);
  flags.numbers({"--input-range", "LOW,HIGH", "Of the noise that stands in for samples (default -1,1)"},
                input_range);

  recipe.declare_options(flags);
  scoring.declare_options(flags);
  model.declare_options(flags);
  timing.declare(flags);
  target.declare(flags, TargetFlags::Takes::kDevicesThatMayShare);
}

Result<SweepFlags> SweepFlags::of(const project::Settings& settings) {
  SweepFlags flags;
  EW_TRY(Flags::apply(settings, [&](Flags& into) { flags.declare(into); }));
  return flags;
}

std::vector<project::FlagKind> SweepFlags::kinds() {
  SweepFlags unused;
  return Flags::kinds_of([&](Flags& into) { unused.declare(into); });
}

Result<ModelRequest> SweepFlags::model_request() const {
  ModelRequest request{.recipes = recipes,
                       .external_data = recipe.external_data,
                       .scoring = scoring.options(),
                       .calibration = recipe.calibration,
                       .calibration_samples = recipe.calibration_samples(),
                       .thresholds = thresholds,
                       .thumbnails = thumbnails.value_or(kDefaultThumbnails)};
  request.source.import = [flags = model](const Model& opened, std::vector<Path>& read) {
    return flags.import_options(opened, read);
  };
  request.recipe = EW_TRY(recipe.options());
  request.has_target = recipe.has_target();
  request.budget = EW_TRY(recipe.budget());
  request.timing = EW_TRY(timing.plan());
  request.noise.seed = request.scoring.seed;
  if (!input_range.empty() && (input_range.size() != 2 || !(input_range[0] <= input_range[1])))
    return invalid("--input-range is two numbers, the lower first");
  if (!input_range.empty()) request.noise.range = {input_range[0], input_range[1]};
  if (request.scoring.expected && request.scoring.data.path.empty())
    return invalid("--expect needs samples to score").hint("give them with --data");
  return request;
}

Result<RunRequest> SweepFlags::run_request(const CustomBackends& runners) const {
  RunRequest run{.limits = limits};
  run.backends = EW_TRY(target.backends(runners));
  run.engine = EW_TRY(target.request());
  if (max_latency.empty()) return run;
  const std::string_view number =
      std::string_view(max_latency).substr(0, max_latency.size() - (max_latency.ends_with("ms") ? 2 : 0));
  run.limits.latency_ms = parse_number<double>(split(number, '\n')[0]);
  if (!(run.limits.latency_ms > 0 && run.limits.latency_ms < 1e12))
    return invalid("--max-latency: expected milliseconds, got '{}'", max_latency);
  return run;
}

}  // namespace edgewise::cli
