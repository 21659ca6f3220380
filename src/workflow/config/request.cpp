// Settings lie in layers, each over those before it: the top of the file, the model, the device, the flags.
#include "workflow/config/request.h"

#include <fnmatch.h>

#include "base/spelling.h"
#include "evaluation/data/readers/arrays.h"
#include "workflow/config/option_groups.h"
#include "workflow/config/project.h"

namespace edgewise {
namespace {

using project::Project;

Result<void> check_inputs_exist(const Settings& settings) {
  for (const Setting& setting : settings) {
    const Option* option = sweep_options().find(setting.name);
    const std::string& value = setting.values[0];
    if (setting.location.empty() || option->file == Option::File::kOutput || !option->is_path(value))
      continue;
    if (std::error_code unknown; !std::filesystem::exists(ArrayPath::of(value).file, unknown) && !unknown)
      return invalid("{}: {}: no such file or folder", setting.location, value)
          .hint("paths start from the project file's folder");
  }
  return {};
}

Result<Config> config_of(std::initializer_list<const Settings*> layers, const std::string& location) {
  Settings settings;
  for (const Settings* layer : layers) settings = sweep_options().overlay(std::move(settings), *layer);
  return Config::from(std::move(settings), location);
}

Result<Project> open_project(const std::string& model_or_project, const Path& mace_devices) {
  if (project::is_project_file(model_or_project)) return Project::read(model_or_project, mace_devices);
  if (!mace_devices.empty()) return invalid("--device-yml goes with a deployment file of MACE's");
  return Project{.models = {{.source = {project::name_of_model(model_or_project), {model_or_project}}}}};
}

// --device replaces the file's list, and may pick from it by name.
Result<void> choose_devices(Project& project, const TargetConfig& flagged) {
  if (flagged.devices.empty() && !project.devices.empty()) return {};
  if (flagged.devices.empty() && project.no_devices_error) return *project.no_devices_error;
  std::vector<Project::Device> chosen;
  for (const std::string& address : flagged.addresses()) {
    const auto named =
        std::ranges::find(project.devices, address.substr(0, address.find('?')), &Project::Device::name);
    chosen.push_back(named == project.devices.end() ? Project::Device{} : *named);
    chosen.back().name = address;
  }
  project.devices = std::move(chosen);
  return {};
}

// Each value of --only selects models, devices or steps. A category with no selection is not filtered.
Result<std::set<StepKind>> apply_filter(Project& project, const std::vector<std::string>& words,
                                        FilteredOut& filtered_out) {
  const std::vector<std::string> steps(names_of(StepKind{}).begin(), names_of(StepKind{}).end());
  std::vector<std::string> models, devices;
  for (const Project::Model& model : project.models) models.push_back(model.source.name);
  for (const Project::Device& device : project.devices) devices.push_back(device.name);
  const std::pair<std::string, std::vector<std::string>> kinds[] = {
      {"model:", models}, {"device:", devices}, {"stage:", steps}};
  std::array<std::set<std::string>, std::size(kinds)> picked;
  for (const std::string& word : words) {
    std::vector<std::string> all, matches;
    for (size_t i = 0; i < picked.size(); ++i) {
      const auto& [prefix, names] = kinds[i];
      const std::string pattern = word.substr(word.starts_with(prefix) ? prefix.size() : 0);
      for (const std::string& name : names) {
        all.push_back(name);
        // A pattern that is meant for models could catch a step by chance.
        const bool may_be_pattern = &names != &kinds[2].second || pattern != word;
        if (name != pattern && (!may_be_pattern || fnmatch(pattern.c_str(), name.c_str(), 0) != 0)) continue;
        picked[i].insert(name);
        if (matches.empty() || !matches.back().starts_with(prefix)) matches.push_back(prefix + word);
      }
    }
    if (matches.empty() && find_recipe(word).ok())
      return invalid("--only: '{}' is a recipe", word).hint("choose those with --recipes");
    if (matches.empty())
      return invalid("--only: no model, device or step is called '{}'", word)
          .hint("did you mean '{}'?", nearest_name(word, all));
    if (matches.size() > 1)
      return invalid("--only: '{}' could mean several things", word).hint("write one of {}", join(matches));
  }
  const auto leaves_out = [](const std::set<std::string>& kept, const std::string& name,
                             std::vector<std::string>& others) {
    if (kept.empty() || kept.contains(name)) return false;
    others.push_back(name);
    return true;
  };
  std::erase_if(project.models, [&](const Project::Model& model) {
    return leaves_out(picked[0], model.source.name, filtered_out.models);
  });
  std::erase_if(project.devices, [&](const Project::Device& device) {
    return leaves_out(picked[1], device.name, filtered_out.devices);
  });

  std::set<StepKind> chosen;
  for (const std::string& name : picked[2])
    chosen.insert(static_cast<StepKind>(std::ranges::find(steps, name) - steps.begin()));
  return chosen;
}

Result<ModelRequest> model_request(const Project::Model& model, const Project& project,
                                   const Settings& flags) {
  auto model_config = EW_TRY(config_of({&project.settings, &model.settings, &flags}, model.location));
  ModelRequest request{model.source, std::move(model_config)};
  EW_TRY(check_inputs_exist(request.config.settings));
  EW_TRY(request.config.locate(request.config.check()));
  for (const Project::Device& device : project.devices) {
    Config& config = request.on_device.emplace_back(
        EW_TRY(config_of({&project.settings, &model.settings, &device.settings, &flags}, device.location)));
    config.target.custom_backends = project.custom_backends;
    EW_TRY(config.locate(config.target.find_backends()));
    EW_TRY(config.locate(config.target.engine_request()));
  }
  return request;
}

Result<void> add_device(const Project::Device& device, const Project& project, const Settings& flags,
                        SweepRequest& request) {
  EW_TRY(check_inputs_exist(device.settings));
  for (const Setting& setting : device.settings) {
    if (request.config.target.shares_data &&
        sweep_options().find(setting.name)->scope != Option::Scope::kDevice)
      return invalid("{}: devices that share the data must have the same settings", setting.location)
          .hint("move this key to the top");
  }
  const Config config = EW_TRY(config_of({&project.settings, &device.settings, &flags}, device.location));
  request.devices.push_back({device.name, config.target.device_flags, device.location});
  if (!device.address.empty())
    request.named_devices.push_back({device.name.substr(0, device.name.find('?')), device.address});
  return {};
}

}  // namespace

Result<SweepRequest> SweepRequest::from(const std::string& model_or_project, const Settings& flags) {
  if (model_or_project.empty() && !is_file(project::kDefaultName))
    return invalid("MODEL is required where there is no {}", project::kDefaultName)
        .hint("see edgewise sweep --help");
  const std::string chosen = model_or_project.empty() ? std::string(project::kDefaultName) : model_or_project;
  const Config flagged = EW_TRY(Config::from(flags));
  Project project = EW_TRY(open_project(chosen, flagged.sweep.mace_devices));
  EW_TRY(choose_devices(project, flagged.target));

  auto top = EW_TRY(config_of({&project.settings, &flags}, ""));
  SweepRequest request{.model_or_project = model_or_project,
                       .flags = flags,
                       .project = project::is_project_file(chosen) ? chosen : "",
                       .notes = project.notes,
                       .config = std::move(top)};
  const SweepConfig& sweep = request.config.sweep;
  request.folder = sweep.folder.empty() ? request.project.parent_path() / "out" : sweep.folder;
  request.step_kinds = EW_TRY(apply_filter(project, sweep.only, request.filtered_out));
  if (request.is_filtered())
    request.notes.push_back(
        fmt::format("This is a part of the sweep: --only {}", fmt::join(sweep.only, ",")));
  for (const Project::Model& model : project.models)
    request.models.push_back(EW_TRY(model_request(model, project, flags)));
  for (const Project::Device& device : project.devices) EW_TRY(add_device(device, project, flags, request));
  return request;
}

std::optional<Path> output_folder_of(const std::string& model_or_project, const Settings& flags) {
  const Path file = model_or_project.empty() ? Path(project::kDefaultName) : Path(model_or_project);
  if (const Setting* given = find_setting(flags, "output-dir")) return given->values[0];
  if (model_or_project.empty() && !is_file(file)) return std::nullopt;
  return project::is_project_file(file) ? project::output_folder_in(file) : "out";
}

}  // namespace edgewise
