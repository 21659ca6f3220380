// A file that describes a sweep: one of ours, or a deployment file of MACE's.
#pragma once

#include "targets/backends/backend.h"
#include "workflow/config/settings.h"
#include "workflow/sweep/source.h"

namespace edgewise::project {

inline constexpr int kFormat = 1;
inline constexpr std::string_view kUsualName = "edgewise.yaml";

struct Project {
  struct Model {
    ModelSource source;  // but for its `import`
    Settings settings;
    std::string place;
  };
  struct Device {
    std::string name;
    std::string address;  // empty where the name is an address, or one from the user's file of devices
    Settings settings;
    std::string place;
  };

  Settings settings;
  std::vector<Model> models;
  std::vector<Device> devices;
  CustomBackends runners;
  std::optional<Error> lack_of_devices;  // where having none does not mean this machine
  std::vector<std::string> notes;

  // `mace_devices` is MACE's file of ssh boards, or empty. It checks the keys and the form of their values.
  static Result<Project> read(const Path& file, std::span<const FlagKind> kinds,
                              const Path& mace_devices = {});
};

bool is_project_file(const Path& path);
// The output folder that a project file names, or the usual one, whatever else is wrong with the file.
Path output_folder_in(const Path& file);
// For a model that has been given none: its file's, made safe.
std::string name_of_model(const std::string& place);

}  // namespace edgewise::project
