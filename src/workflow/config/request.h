// What a sweep is asked to do, from its flags and its project file.
#pragma once

#include <set>

#include "targets/devices/named_devices.h"
#include "workflow/config/config.h"
#include "workflow/config/model_source.h"
#include "workflow/results/results.h"

namespace edgewise {

struct DeviceRequest {
  std::string address;  // or a name
  DeviceOptionValues flags;
  std::string location;  // in the project file, if it is from there
};

struct ModelRequest {
  ModelSource source;
  Config config;
  std::vector<Config> on_device;  // `config` with each device's own settings
};

struct SweepRequest {
  std::string model_or_project;  // as typed
  Settings flags;
  Path project;  // empty without one
  std::vector<std::string> notes;
  Config config;  // the top of the project file, under the flags
  std::vector<ModelRequest> models;
  std::vector<DeviceRequest> devices;
  std::vector<NamedDevice> named_devices;
  Path folder;

  // What --only selects. Without `step_kinds`, every step runs.
  std::set<StepKind> step_kinds;
  FilteredOut filtered_out;

  // `model_or_project` is a model, a project file, or empty for the default project.
  static Result<SweepRequest> from(const std::string& model_or_project, const Settings& flags);

  bool is_filtered() const { return !config.sweep.only.empty(); }
};

// A sweep's output folder, even if its request is invalid. Empty if there is no model and no project.
std::optional<Path> output_folder_of(const std::string& model_or_project, const Settings& flags);

}  // namespace edgewise
