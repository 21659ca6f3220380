#include "cli/command.h"

#include "cli/console.h"
#include "host/output_file.h"
#include "host/post.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"
#include "workflow/commands/package.h"
#include "workflow/config/option_groups.h"
#include "workflow/results/comparison.h"

namespace edgewise::cli {
namespace {

struct ReportCommand {
  std::string results = "out", format, post;
  std::vector<std::string> outputs;
};

struct CompareCommand {
  std::string before, after;
  Tolerances tolerances;
};

std::string printed_formats() {
  std::vector<std::string_view> names;
  for (const ReportFormat& format : report_formats()) {
    if (format.text) names.push_back(format.name);
  }
  return join(names);
}

Result<Outcome> print_reports(const ReportCommand& command, Console& console) {
  const auto format = std::ranges::find(report_formats(), command.format.empty() ? "text" : command.format,
                                        &ReportFormat::name);
  if (format == report_formats().end() || !format->text)
    return invalid("--format: '{}' cannot be printed", command.format)
        .hint("choose from: {}; or write a file with -o", printed_formats());
  if (console.is_json() && !command.format.empty()) return invalid("--json takes the place of --format");
  std::optional<Collector> collector;
  if (!command.post.empty()) collector = EW_TRY(Collector::at(command.post).within("--post"));
  const ResultsFile results = EW_TRY(ResultsFile::open(command.results));
  for (const std::string& output : command.outputs) {
    EW_TRY(check_output(output, {&results.path, 1}));
    EW_TRY(report_format_of(output));
  }
  for (const std::string& output : command.outputs) EW_TRY(write_report(results.sweep, output));
  if (!command.outputs.empty() && command.format.empty()) {
    EW_TRY(console.print(WrittenFiles{{command.outputs.begin(), command.outputs.end()}}));
  } else {
    EW_TRY(console.write(console.is_json() ? results.json : format->text(results.sweep)));
  }
  if (collector) EW_TRY(collector->post(without_private_data(results.json)));
  return Outcome::kDone;
}

}  // namespace

Action report_command(OptionTable& options) {
  const auto command = std::make_shared<ReportCommand>();
  const std::string extensions = join(report_formats(), [](const ReportFormat& f) { return f.extension; });
  options.text({"RESULTS", "", "A results.json, or its folder (default out)"}, command->results);
  options.repeated({"output", "FILE", "Write a " + extensions}, command->outputs).with_alias("-o");
  options.text({"format", "NAME", "Print " + printed_formats()}, command->format);
  options.text({"post", "URL", "Send the JSON to this collector"}, command->post);
  return [=](Console& console, const Settings& /*flags*/) { return print_reports(*command, console); };
}

Action compare_command(OptionTable& options) {
  const auto command = std::make_shared<CompareCommand>();
  const auto add_tolerance = [&](const char* name, const char* quantity, double& percent) {
    options.number(
        {name, "PERCENT", fmt::format("A change of {} that does not count (default {})", quantity, percent)},
        percent, 0, 1e6);
  };
  options.text({"OLD", "", "The earlier results.json, or its folder"}, command->before).required();
  options.text({"NEW", "", "The later one"}, command->after).required();
  add_tolerance("latency-tolerance", "the median", command->tolerances.latency);
  add_tolerance("memory-tolerance", "peak memory", command->tolerances.memory);
  add_tolerance("size-tolerance", "a file's size", command->tolerances.size);
  options.toggle("allow-missing", "What NEW did not measure is no regression",
                 command->tolerances.allows_missing);

  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    const ResultsFile before = EW_TRY(ResultsFile::open(command->before));
    const ResultsFile after = EW_TRY(ResultsFile::open(command->after));
    const Comparison comparison = EW_TRY(Comparison::of(before.sweep, after.sweep, command->tolerances));
    EW_TRY(console.print(comparison));
    return outcome_if(comparison.regressions() == 0);
  };
}

Action package_command(OptionTable& options) {
  const auto command = std::make_shared<PackageCommand>();
  TargetConfig& target = command->config.target;
  command->winners.warnings_for = [](const DeviceResults& results) { return advice_on(results).warnings; };
  options
      .repeated({"MODEL", "", "[NAME=]a model or plan; or a sweep's folder or results.json"},
                command->sources)
      .variadic()
      .required();
  options.text({"output", "FILE", "The .tar.gz to write"}, command->output).with_alias("-o").required();
  options.text({"name", "NAME", "The library's name; default: that of the output"}, command->name);
  options
      .comma_list({"arch", "A,B", "x86_64, aarch64, armv7, android-aarch64, ...; default: this one"},
                  command->architectures)
      .with_choices(package::kArchitectures);
  options.text({"weights", "WHERE", "embedded (default), or files that the library maps"}, command->weights)
      .with_choices(std::array{"embedded", "files"});
  options.toggle("obfuscate", "Leave out the names of layers", command->obfuscates);
  options.text({"winner-on", "DEVICE", "Whose winners to take, where a sweep's devices disagree"},
               command->winners.device);
  options.comma_list({"only", "A,B", "Take only these of a sweep's models"}, command->winners.models);
  add_model_options(options, command->config.model);
  options.group("Device and back end");
  options.add_subset([&](OptionTable& all) { add_target_options(all, target); },
                     {"backend", "threads", "tune", "device", "cores", "no-cache"});
  options.at("backend").help =
      join(backend_names(/*plans_only=*/true)) + "; default: a winner's own, or the first";
  options.at("threads").help = "Default: a winner's own, or 1";
  add_backend_options(options, backend_options(/*plans_only=*/true), target.engine.flags);
  add_device_options(options, target.device_flags);
  options.set_common({"output", "name", "arch", "weights", "obfuscate", "winner-on", "only", "backend",
                      "threads", "tune", "device"});

  return [=](Console& console, const Settings& flags) -> Result<Outcome> {
    EW_TRY(command->config.complete(flags));
    return console.print(EW_TRY(run_package(*command, console.observer())));
  };
}

}  // namespace edgewise::cli
