#include "cli/command.h"

#include "cli/console.h"
#include "report/operators.h"
#include "workflow/commands/commands.h"
#include "workflow/commands/init.h"
#include "workflow/config/option_groups.h"

namespace edgewise::cli {
namespace {

void add_listed_devices(OptionTable& options, TargetConfig& target) {
  options.repeated({"device", "DEVICE", "Default: this machine, the named devices, and those of adb"},
                   target.devices);
}

}  // namespace

Action init_command(OptionTable& options) {
  const auto command = std::make_shared<InitCommand>();
  const auto prints_schema = std::make_shared<bool>();
  NewProject& project = command->project;
  options.text({"MODEL", "", "An ONNX or Caffe model, or its https address"}, command->model);
  options.path({"output", "FILE", "The file to create (default edgewise.yaml)"}, command->output)
      .with_alias("-o");
  options.toggle("schema", "Print the JSON Schema of project files, and write nothing", *prints_schema);
  options.group("Keys to fill in, as for sweep");
  const auto like_sweep = [](const char* name) {
    const Option& option = *sweep_options().find(name);
    return OptionTable::Name{option.name, option.value_name, option.help};
  };
  options.text(like_sweep("data"), project.data);
  options.text(like_sweep("calib"), project.calibration);
  options.text(like_sweep("preprocess"), project.preprocess);
  options.text(like_sweep("decoder"), project.decoder);
  options.repeated(like_sweep("device"), project.devices);

  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    if (command->model.empty() != *prints_schema)
      return invalid("give either MODEL or --schema").hint("see edgewise init --help");
    if (*prints_schema) return console.write(project::json_schema());
    return console.print(WrittenFiles{EW_TRY(run_init(*command, console.observer()))});
  };
}

Action devices_command(OptionTable& options) {
  const auto command = std::make_shared<DevicesCommand>();
  add_listed_devices(options, command->target);
  options.toggle("clean", "Remove all that edgewise keeps on each --device", command->cleans);
  options.path({"fetch-cache", "DIR", "Copy each --device's GPU programs and tuning into this folder"},
               command->cache_folder);
  for (const Backend* backend : backends())
    add_backend_options(options, backend->discovery_options, command->target.engine.flags);
  add_device_options(options, command->target.device_flags);

  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    return console.print(EW_TRY(run_devices(*command, console.observer())));
  };
}

Action doctor_command(OptionTable& options) {
  const auto target = std::make_shared<TargetConfig>();
  add_listed_devices(options, *target);
  options
      .comma_list({"backend", "NAME", "Exit with 1 unless each device has this back end"}, target->backends)
      .with_choices(backend_names());
  add_backend_options(options, backend_options(), target->engine.flags);
  add_device_options(options, target->device_flags);
  options.set_common({"device", "backend"});

  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    const Readiness readiness = EW_TRY(run_doctor(*target, EDGEWISE_XLSXWRITER, console.observer()));
    EW_TRY(console.print(readiness));
    return outcome_if(!readiness.lacks_required);
  };
}

Action cache_command(OptionTable& options) {
  const auto clears = std::make_shared<bool>();
  options.toggle("clear", "Remove everything from the cache", *clears);
  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    return console.print(EW_TRY(*clears ? clear_cache() : survey_cache()));
  };
}

Action operators_command(OptionTable& options) {
  const auto markdown = std::make_shared<bool>();
  options.toggle("markdown", "Print the manual's page of operators", *markdown);
  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    const OperatorList list = OperatorList::supported();
    if (*markdown && console.is_json()) return invalid("--markdown and --json exclude each other");
    return *markdown ? console.write(as_markdown(list)) : console.print(list);
  };
}

}  // namespace edgewise::cli
