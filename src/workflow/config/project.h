// A file that describes a sweep: a project file, or a deployment file of MACE's.
#pragma once

#include "host/options.h"
#include "targets/backends/backend.h"
#include "targets/devices/named_devices.h"
#include "workflow/config/model_source.h"

namespace edgewise::project {

inline constexpr int kFormat = 1;
inline constexpr std::string_view kDefaultName = "edgewise.yaml";

// Where a key is in the file. A key at the top applies to all models and devices.
enum class Level { kTop, kModel, kDevice };

// The sweep's options that may be keys at that level.
std::vector<const Option*> options_at(Level level);

struct Project {
  struct Model {
    ModelSource source;
    Settings settings;
    std::string location;
  };
  struct Device {
    std::string name;
    std::string address;  // empty where the name is an address, or is in the user's devices file
    Settings settings;
    std::string location;
  };

  Settings settings;
  std::vector<Model> models;
  std::vector<Device> devices;
  CustomBackends custom_backends;
  std::optional<Error> no_devices_error;  // set where having no device does not mean this machine
  std::vector<std::string> notes;

  // Checks every key and value. `mace_devices` is MACE's file of ssh devices, or empty.
  static Result<Project> read(const Path& file, const Path& mace_devices = {});
  // The project in the current folder, whose devices and runners single commands may name. Without such a
  // file it is empty.
  static Result<Project> read_default();

  Result<std::vector<NamedDevice>> named_devices() const;
};

bool is_project_file(const Path& path);

// The output folder that a project file names, or the default one, whatever else is wrong with the file.
Path output_folder_in(const Path& file);

// A model's default name: that of its file, made safe.
std::string name_of_model(const std::string& path_or_url);

// JSON Schema, draft 7, which editors know best.
std::string json_schema();

}  // namespace edgewise::project
