#include "cli/command.h"

#include "cli/console.h"
#include "host/output_file.h"
#include "host/url.h"
#include "report/inspection.h"
#include "workflow/commands/inspect.h"
#include "workflow/config/option_groups.h"

namespace edgewise::cli {
namespace {

struct InspectCommand {
  ModelConfig config;
  std::vector<std::string> models, outputs;
  std::string profile_name, printed_profile, sheet = "models";
  bool is_brief = false, is_strict = false;
};

Result<Sheet> find_sheet(const std::string& name, const InspectResults& results) {
  std::vector<Sheet> sheets = as_sheets(results);
  const auto found = std::ranges::find(sheets, name, &Sheet::name);
  if (found != sheets.end()) return std::move(*found);
  return invalid("--sheet: unknown sheet '{}'", name)
      .hint("choose from: {}", join(sheets, [](const Sheet& sheet) { return sheet.name; }));
}

Result<void> check_inspect_outputs(const InspectCommand& command, std::span<const Path> inputs) {
  EW_TRY(find_sheet(command.sheet, {}));
  for (const std::string& output : command.outputs) {
    EW_TRY(check_output(output, inputs));
    if (const std::string kind = extension_of(output); kind != ".xlsx" && kind != ".csv" && kind != ".json")
      return invalid("{}: the format is not known", output).hint("end the name in .xlsx, .csv or .json");
  }
  return {};
}

Result<void> write_inspection(const Path& path, const std::string& sheet, const InspectResults& results) {
  if (extension_of(path) == ".xlsx") return write_workbook(path, as_sheets(results));
  return write_file(
      path, extension_of(path) == ".json" ? as_json(results) : as_csv(EW_TRY(find_sheet(sheet, results))));
}

Result<Outcome> inspect_and_print(const InspectCommand& command, Console& console) {
  std::optional<analysis::TargetProfile> profile;
  if (!command.profile_name.empty()) profile = EW_TRY(load_profile(command.profile_name).within("--target"));
  std::vector<Path> inputs(command.models.begin(), command.models.end());
  inputs.emplace_back(command.profile_name);
  EW_TRY(check_inspect_outputs(command, inputs));

  InspectResults results{.is_brief = command.is_brief || command.models.size() > 1};
  for (int64_t done = 0; const std::string& model : command.models) {
    Result<Inspection> inspection =
        run_inspect(model, command.config, profile ? &*profile : nullptr, inputs, console.progress());
    if (!inspection.ok() && command.models.size() == 1) return inspection.error();
    if (inspection.ok()) {
      results.models.push_back(inspection.take());
    } else {
      results.failures.push_back({public_name(model), inspection.error()});
      console.notice()("error: " + inspection.error().describe());
    }
    console.progress()("Inspecting", ++done, std::ssize(command.models));
  }

  EW_TRY(check_inspect_outputs(command, inputs));  // now that the models' other files are known
  for (size_t i = 0; i < command.outputs.size() && !results.models.empty(); ++i)
    EW_TRY(write_inspection(command.outputs[i], command.sheet, results));
  EW_TRY(console.print(results));
  if (!results.failures.empty())
    return Error(results.failures[0].error.kind(),
                 fmt::format("{} of {} models could not be inspected", results.failures.size(),
                             command.models.size()));
  return outcome_if(!command.is_strict || std::ranges::all_of(results.models, &Inspection::is_clean));
}

}  // namespace

Action inspect_command(OptionTable& options) {
  const auto command = std::make_shared<InspectCommand>();
  options.repeated({"MODEL", "...", "One or more models"}, command->models).variadic();
  options.text({"target", "NAME|FILE", profile_names()}, command->profile_name);
  options.text({"print-target", "NAME", "Print a target's profile, to copy and edit"},
               command->printed_profile);
  options.repeated({"output", "FILE", "Also write a .xlsx, .csv or .json file"}, command->outputs)
      .with_alias("-o");
  options.text({"sheet", "NAME", "What a .csv holds: models (default), layers, weights or findings"},
               command->sheet);
  options.toggle("brief", "Print no layers or weights, as with several models", command->is_brief);
  options.toggle("strict", "Exit with 1 on a finding, or unless the target is known to fit",
                 command->is_strict);
  add_model_options(options, command->config);

  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    if (command->models.empty() == command->printed_profile.empty())
      return invalid("give either MODEL or --print-target").hint("see edgewise inspect --help");
    if (!command->models.empty()) return inspect_and_print(*command, console);
    if (!command->outputs.empty()) return invalid("--print-target takes no -o").hint("redirect it with >");
    return console.print(PrintedProfile{EW_TRY(find_profile(command->printed_profile))});
  };
}

}  // namespace edgewise::cli
