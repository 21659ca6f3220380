// Settings lie in layers: the top of the file, the model, the device, and the flags, each over those before
// it.
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/spelling.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/sweep_flags.h"
#include "evaluation/data/readers/arrays.h"
#include "host/cache_folder.h"
#include "report/sweep/reports.h"
#include "targets/devices/address.h"

namespace edgewise::cli {
namespace {

using project::Project;
using project::Setting;
using project::Settings;

// How surely an error is about a setting: it names the flag, or else the path, or else its remedy names the
// flag.
std::pair<int, int64_t> blame_of(const Setting& setting, const Error& error) {
  const auto place_in = [&](const std::string& text) {
    const size_t at = text.find("--" + setting.flag), end = at + 2 + setting.flag.size();
    return at == std::string::npos || text[end] == '-' || std::isalpha(static_cast<unsigned char>(text[end]))
               ? -1
               : static_cast<int64_t>(at);
  };
  if (const int64_t at = place_in(error.message()); at >= 0) return {3, -at};
  if (setting.is_path && error.message().find(setting.values[0]) != std::string::npos)
    return {2, setting.values[0].size()};
  return {place_in(error.remedy()) >= 0, 0};
}

// Puts an error at the line of the setting that it is about, or else at `otherwise`.
Error located(const Error& error, const Settings& settings, const std::string& otherwise) {
  const auto culprit = std::ranges::max_element(
      settings, {}, [&](const Setting& setting) { return blame_of(setting, error); });
  const std::string& place =
      culprit != settings.end() && blame_of(*culprit, error).first > 0 ? culprit->place : otherwise;
  return place.empty() ? error : error.within("{}", place);
}

template <class T>
Result<T> located(Result<T> result, const Settings& settings, const std::string& otherwise) {
  return result.ok() ? std::move(result) : located(result.error(), settings, otherwise);
}

Result<void> check_inputs_exist(const Settings& settings) {
  for (const Setting& setting : settings) {
    if (!setting.is_path || setting.flag == "output-dir" || setting.flag == "report") continue;
    if (std::error_code unknown;
        !std::filesystem::exists(ArrayPath::of(setting.values[0]).file, unknown) && !unknown)
      return invalid("{}: {}: no such file or folder", setting.place, setting.values[0])
          .hint("paths start from the project file's folder");
  }
  return {};
}

Result<Project> open_subject(const std::string& subject, const SweepFlags& typed) {
  if (project::is_project_file(subject))
    return Project::read(subject, SweepFlags::kinds(), typed.mace_devices);
  if (!typed.mace_devices.empty()) return invalid("--device-yml goes with a deployment file of MACE's");
  return Project{.models = {{.source = {project::name_of_model(subject), {subject}}}}};
}

// --device replaces the file's list, and may pick from it by name.
Result<void> choose_devices(Project& project, const std::vector<std::string>& typed) {
  if (typed.empty() && project.devices.empty() && project.lack_of_devices) return *project.lack_of_devices;
  if (typed.empty() && !project.devices.empty()) return {};
  std::vector<Project::Device> chosen;
  for (const std::string& address : typed.empty() ? std::vector<std::string>{"local"} : typed) {
    const auto named =
        std::ranges::find(project.devices, address.substr(0, address.find('?')), &Project::Device::name);
    chosen.push_back(named == project.devices.end() ? Project::Device{} : *named);
    chosen.back().name = address;
  }
  project.devices = std::move(chosen);
  return {};
}

// A word picks among models, devices or stages, and a kind that no word picks from stays whole.
Result<std::set<Stage>> apply_filter(Project& project, const std::vector<std::string>& words,
                                     LeftOut& left_out) {
  const std::vector<std::string> stages(names_of(Stage{}).begin(), names_of(Stage{}).end());
  const std::pair<std::string, std::vector<std::string>> kinds[] = {
      {"model:", names_in(project.models, [](const Project::Model& model) { return model.source.name; })},
      {"device:", names_in(project.devices, &Project::Device::name)},
      {"stage:", stages}};
  std::array<std::set<std::string>, std::size(kinds)> picked;
  for (const std::string& word : words) {
    std::vector<std::string> all, matches;
    for (size_t i = 0; i < picked.size(); ++i) {
      const auto& [prefix, names] = kinds[i];
      const std::string pattern = word.substr(word.starts_with(prefix) ? prefix.size() : 0);
      for (const std::string& name : names) {
        all.push_back(name);
        // A pattern that is meant for models could catch a stage by chance.
        const bool may_be_pattern = &names != &kinds[2].second || pattern != word;
        if (name != pattern && (!may_be_pattern || fnmatch(pattern.c_str(), name.c_str(), 0) != 0)) continue;
        picked[i].insert(name);
        if (matches.empty() || !matches.back().starts_with(prefix)) matches.push_back(prefix + word);
      }
    }
    if (matches.empty() && find_recipe(word).ok())
      return invalid("--only: '{}' is a recipe", word).hint("choose those with --recipes");
    if (matches.empty())
      return invalid("--only: no model, device or stage is called '{}'", word)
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
    return leaves_out(picked[0], model.source.name, left_out.models);
  });
  std::erase_if(project.devices, [&](const Project::Device& device) {
    return leaves_out(picked[1], device.name, left_out.devices);
  });

  std::set<Stage> chosen;
  for (const std::string& name : picked[2])
    chosen.insert(static_cast<Stage>(std::ranges::find(stages, name) - stages.begin()));
  return chosen;
}

Result<ModelRequest> request_for(const Project::Model& model, const Project& project, const Settings& typed) {
  const Settings own = overlaid(project.settings, model.settings), settings = overlaid(own, typed);
  EW_TRY(check_inputs_exist(settings));
  ModelRequest request =
      EW_TRY(located(EW_TRY(SweepFlags::of(settings)).model_request(), settings, model.place));
  const auto import = request.source.import;
  (request.source = model.source).import = import;
  request.locate = [settings, model, is_alone = project.models.size() == 1](const Error& error) {
    const Error found = located(error, settings, model.place);
    return is_alone ? found
                    : Error(found.kind(), fmt::format("{} (model '{}')", found.message(), model.source.name))
                          .hint("{}", found.remedy());
  };
  for (const Project::Device& device : project.devices) {
    const Settings on_device = overlaid(overlaid(own, device.settings), typed);
    request.runs.push_back(EW_TRY(
        located(EW_TRY(SweepFlags::of(on_device)).run_request(project.runners), on_device, device.place)));
    request.runs.back().locate = [on_device, place = device.place](const Error& error) {
      return located(error, on_device, place);
    };
  }
  return request;
}

Result<void> add_devices(const Project& project, const Settings& typed, SweepRequest& request) {
  for (const Project::Device& device : project.devices) {
    const Settings settings = overlaid(overlaid(project.settings, device.settings), typed);
    EW_TRY(check_inputs_exist(device.settings));
    const DeviceChoices choices = EW_TRY(SweepFlags::of(settings)).target.devices().choices;
    EW_TRY(settings_from(choices));
    const auto is_for_runs = [](const Setting& s) {
      return std::ranges::count(device_options(), s.flag, &DeviceOption::name) == 0;
    };
    if (const auto own = std::ranges::find_if(device.settings, is_for_runs);
        request.shares_data && own != device.settings.end())
      return invalid("{}: devices that share the data run alike", own->place)
          .hint("move this key to the top");
    request.devices.push_back({device.name, choices, device.place});
    if (!device.address.empty())
      request.named_devices.push_back({device.name.substr(0, device.name.find('?')), device.address});
  }
  return {};
}

}  // namespace

Result<SweepRequest> sweep_request(const std::string& subject, const Settings& typed) {
  if (subject.empty() && !is_file(project::kUsualName))
    return invalid("MODEL is required where there is no {}", project::kUsualName)
        .hint("see edgewise sweep --help");
  const std::string chosen = subject.empty() ? std::string(project::kUsualName) : subject;
  const SweepFlags given = EW_TRY(SweepFlags::of(typed));
  Project project = EW_TRY(open_subject(chosen, given));
  // A mistake counts even where a flag or a filter would hide it.
  EW_TRY(SweepFlags::of(project.settings));
  for (const Project::Model& model : project.models) EW_TRY(SweepFlags::of(model.settings));
  for (const Project::Device& device : project.devices) EW_TRY(SweepFlags::of(device.settings));
  EW_TRY(choose_devices(project, given.target.devices().addresses));

  const Settings settings = overlaid(project.settings, typed);
  const SweepFlags top = EW_TRY(SweepFlags::of(settings));
  SweepRequest request{.project = project::is_project_file(chosen) ? chosen : "",
                       .notes = project.notes,
                       .other_backends = project.runners,
                       .shares_data = top.target.shares_data(),
                       .other_inputs = {top.mace_devices},
                       .is_dry = top.is_dry,
                       .is_fresh = top.is_fresh,
                       .keeps_timings = top.keeps_timings};
  request.folder = top.folder.empty() ? request.project.parent_path() / "out" : Path(top.folder);
  request.other_inputs.push_back(request.project);
  request.stages = EW_TRY(apply_filter(project, top.only, request.left_out));
  request.is_filtered = !top.only.empty();
  if (request.is_filtered)
    request.notes.push_back(fmt::format("This is a part of the sweep: --only {}", fmt::join(top.only, ",")));
  request.cache_limit = EW_TRY(cache_limit());
  for (const Project::Model& model : project.models)
    request.models.push_back(EW_TRY(request_for(model, project, typed)));
  EW_TRY(add_devices(project, typed, request));

  request.other_outputs = {request.folder / "report.html"};
  for (const std::string& report : top.reports) {
    EW_TRY(located(report_format_of(report), settings, ""));
    EW_TRY(located(check_output(report, request.other_inputs), settings, ""));
    request.other_outputs.emplace_back(report);
  }
  return request;
}

std::optional<Path> output_folder_of(const std::string& subject, const Settings& typed) {
  const Path file = subject.empty() ? Path(project::kUsualName) : Path(subject);
  if (const Setting* given = find_setting(typed, "output-dir")) return given->values[0];
  if (subject.empty() && !is_file(file)) return std::nullopt;
  return project::is_project_file(file) ? project::output_folder_in(file) : "out";
}

Result<std::vector<NamedDevice>> devices_of_usual_project() {
  std::vector<NamedDevice> devices;
  if (!is_file(project::kUsualName)) return devices;
  const Project project = EW_TRY(Project::read(project::kUsualName, SweepFlags::kinds()));
  for (const Project::Device& device : project.devices) {
    if (device.address.empty()) continue;
    const SweepFlags flags = EW_TRY(SweepFlags::of(overlaid(project.settings, device.settings)));
    devices.push_back({device.name, device.address, flags.target.devices().choices});
  }
  return devices;
}

Result<CustomBackends> runners_of_usual_project() {
  if (!is_file(project::kUsualName)) return CustomBackends();
  return EW_TRY(Project::read(project::kUsualName, SweepFlags::kinds())).runners;
}

}  // namespace edgewise::cli
