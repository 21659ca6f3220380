#include "workflow/sweep/sweep.h"

#include "base/environment.h"
#include "cli/command.h"
#include "cli/console.h"
#include "host/post.h"
#include "report/sweep/reports.h"
#include "workflow/cluster/cluster.h"
#include "workflow/config/option_groups.h"
#include "workflow/results/results_file.h"

namespace edgewise::cli {
namespace {

constexpr ReportWriter kReportWriter{.check_format = [](const Path& file) -> Result<void> {
                                       EW_TRY(report_format_of(file));
                                       return {};
                                     },
                                     .is_report = is_report,
                                     .write = write_report,
                                     .junit_of_failure = junit_report};

// Splits the MODEL argument from the flags.
std::pair<std::string, Settings> split_model(Settings flags) {
  const Setting* model = find_setting(flags, "MODEL");
  const std::string model_or_project = model ? model->values[0] : "";
  std::erase_if(flags, [](const Setting& flag) { return flag.name == "MODEL" || flag.name == "json"; });
  return {model_or_project, std::move(flags)};
}

Result<SweepRequest> request_of(const Settings& all_flags) {
  const auto [model_or_project, flags] = split_model(all_flags);
  return SweepRequest::from(model_or_project, flags);
}

// Leaves the results in `json`, if there are any.
Result<Outcome> sweep_and_print(const Settings& flags, Console& console, std::string& json) {
  const Result<SweepRequest> request = request_of(flags);
  if (!request.ok()) {
    on_sweep_usage_error(flags, request.error());
    return request.error();
  }
  Observer observer = console.observer();
  if (request->config.sweep.is_verbose) observer.log = observer.notice;
  const SweepOutcome outcome = EW_TRY(run_sweep(*request, kReportWriter, observer));
  if (request->config.sweep.is_dry_run)
    return console.print(DryRun{outcome.results.notes, outcome.results.steps});

  json = as_json(outcome.results);
  EW_TRY(console.write(console.is_json() ? json : terminal_report(outcome.results)));
  if (outcome.failure) return *outcome.failure;
  return outcome_if(outcome.meets_budgets);
}

Result<Outcome> sweep_and_post(const Settings& flags, const SweepConfig& config, Console& console) {
  std::string json;
  if (config.post.empty()) return sweep_and_print(flags, console, json);
  const Result<Collector> collector = Collector::at(config.post).within("--post");
  if (!collector.ok()) {
    on_sweep_usage_error(flags, collector.error());
    return collector.error();
  }

  Result<Outcome> outcome = sweep_and_print(flags, console, json);
  if (config.is_dry_run) return outcome;
  const Result<void> posted =
      collector->post(without_private_data(json.empty() ? as_json(outcome.error()) : json));
  if (!posted.ok() && outcome.ok()) return posted.error();
  if (!posted.ok()) console.notice()(posted.error().message());
  return outcome;
}

}  // namespace

Action sweep_command(OptionTable& options) {
  // The flags are parsed into this only to check them. Each model and device gets a configuration of its own.
  const auto config = std::make_shared<Config>();
  options.add({"MODEL", "", "A model, its https address, or a project file; default: edgewise.yaml"},
              Option::Type::kText, [](const std::string&) { return Result<void>(); });
  add_sweep_options(options, *config);
  options.set_common({"data", "labels", "preprocess", "decoder", "limit", "recipes", "calib", "max-drop",
                      "max-latency", "output-dir", "shape", "device"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    const char* task = environment_value(kRemoteTaskVariable);
    if (!task) return sweep_and_post(flags, config->sweep, console);
    EW_TRY(run_remote_task(EW_TRY(request_of(flags)), task));
    return Outcome::kDone;
  };
}

void on_sweep_usage_error(const Settings& all_flags, const Error& error) {
  const auto [model_or_project, flags] = split_model(all_flags);
  record_usage_error(model_or_project, flags, error, kReportWriter);
}

}  // namespace edgewise::cli
