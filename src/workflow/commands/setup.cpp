#include "workflow/commands/setup.h"

#include <fmt/format.h>

#include "compiler/formats/npy.h"
#include "targets/devices/address.h"
#include "workflow/config/project.h"
#include "workflow/steps/inputs.h"

namespace edgewise {
namespace {

// The project file is read only for an address that could be the name of one of its devices.
Result<std::vector<NamedDevice>> project_devices_for(const std::string& address) {
  if (EW_TRY(is_device_address(address))) return std::vector<NamedDevice>();
  return EW_TRY(project::Project::read_default()).named_devices();
}

}  // namespace

Result<const Backend*> choose_backend(const TargetConfig& config, size_t index, size_t count) {
  const std::vector<const Backend*> chosen = EW_TRY(config.find_backends());
  for (const auto& flag : config.engine.flags.values) {
    const auto takes_it = [&](const Backend* backend) {
      return std::ranges::count(backend->options, flag.first, &BackendOption::name) > 0;
    };
    if (std::ranges::none_of(chosen, takes_it))
      return invalid("--{} is for --backend {}", flag.first,
                     (*std::ranges::find_if(backends(), takes_it))->name);
  }
  if ((config.engine.load.tune || config.engine.isa) && std::ranges::none_of(chosen, &Backend::runs_plans))
    return invalid("--isa and --tune are for --backend {}",
                   fmt::join(backend_names(/*plans_only=*/true), " and "));
  return find_backend(EW_TRY(config.backend_name(index, count)), config.custom_backends);
}

Result<std::vector<std::shared_ptr<Device>>> open_address(const std::string& address,
                                                          const TargetConfig& config, const Notice& notice) {
  return open_devices(address, config.device_flags, notice, EW_TRY(project_devices_for(address)));
}

Result<std::vector<DeviceGroup>> open_devices(const TargetConfig& config, const Notice& notice) {
  std::vector<DeviceRequest> requests;
  for (const std::string& address : config.addresses()) requests.push_back({address, config.device_flags});
  const auto connect = [&](const DeviceRequest& request) -> Result<std::vector<DeviceGroup>> {
    return DeviceGroup::connect(request, EW_TRY(project_devices_for(request.address)), notice);
  };
  return open_device_groups(requests, config.shares_data, connect);
}

Result<std::vector<Target>> open_targets(const TargetConfig& config, const Backend& backend,
                                         const Notice& notice) {
  const EngineRequest engine = EW_TRY(config.engine_request());
  std::vector<Target> targets;
  for (const DeviceGroup& group : EW_TRY(open_devices(config, notice)))
    targets.push_back(EW_TRY(group.probe(backend, engine)));
  return targets;
}

Result<Target> open_one_target(const TargetConfig& config, const Backend& backend, const Notice& notice) {
  if (config.names_several_devices()) return invalid("this command takes one device");
  return EW_TRY(open_targets(config, backend, notice)).front();
}

// A model that no input could make run is the first thing to report.
Result<InputFiles> InputFiles::read(const std::vector<std::string>& arguments, OpenedModel& model) {
  InputFiles files;
  const Result<void> loaded = files.load(arguments, model);
  if (loaded.ok()) return files;
  if (model.model) EW_TRY(model.model->check_supported(model.options.import));
  return loaded.error();
}

Result<void> InputFiles::load(const std::vector<std::string>& arguments, OpenedModel& model) {
  files_ = EW_TRY(match_input_files(arguments, model.input_names(), model.options.import).within("--input"));
  for (const auto& [name, file] : files_) {
    model.options.import.given.emplace(name, EW_TRY(read_npy(file)));
    model.files.push_back(file);
  }
  return {};
}

std::vector<Path> InputFiles::paths() const {
  std::vector<Path> paths;
  for (const auto& file : files_) paths.push_back(file.second);
  return paths;
}

Result<std::vector<Tensor>> InputFiles::tensors_for(const std::vector<Port>& ports,
                                                    const OpenedModel& model) const {
  const std::map<std::string, Tensor>& given = model.options.import.given;
  std::vector<Tensor> tensors;
  for (const Port& port : ports) {
    const auto found = given.find(port.name);
    if (found == given.end()) {
      return invalid("input '{}' ({}) is missing", port.name, port.type)
          .hint("add --input {}=FILE.npy", port.name);
    }
    if (found->second.type() != port.type) {
      return invalid("{}: holds {}, but input '{}' takes {}", files_.at(port.name).string(),
                     found->second.type(), port.name, port.type)
          .hint("save the array with that type and shape");
    }
    tensors.push_back(found->second);
  }
  return tensors;
}

}  // namespace edgewise
