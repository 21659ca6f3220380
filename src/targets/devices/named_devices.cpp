#include "targets/devices/named_devices.h"

#include "base/environment.h"
#include "host/yaml_file.h"

namespace edgewise {
namespace {

constexpr std::string_view kDevicesFormat = "1";
constexpr size_t kMaxDevicesFile = 64 << 10;

Result<NamedDevice> read_device(const YAML::Node& name, const YAML::Node& value, const Path& folder) {
  NamedDevice device{name.Scalar()};
  if (device.name.empty() || device.name == "local" || device.name.find_first_of(":?") != std::string::npos)
    return on_line_of(name, invalid("'{}' cannot be a device's name", device.name));
  if (value.IsScalar()) return NamedDevice{device.name, value.Scalar()};
  EW_TRY(check_mapping(value, name, "an address, or keys with `address` among them"));
  for (const auto& entry : value) {
    const std::string key = entry.first.Scalar();
    std::string text = entry.second.Scalar();
    if (key == "address") {
      device.address = text;
      continue;
    }
    if (const auto settings = settings_from({{key, text}}); !settings.ok())
      return on_line_of(entry.first, settings.error());
    if (const char* home = environment_value("HOME"); key == "ssh-config")
      text = home && text.starts_with("~/") ? home + text.substr(1) : (folder / text).string();
    device.flags.emplace_back(key, text);
  }
  if (device.address.empty()) return on_line_of(name, invalid("'{}' has no address", device.name));
  return device;
}

Result<std::vector<NamedDevice>> read_devices(const YAML::Node& root, const Path& folder) {
  std::vector<NamedDevice> devices;
  if (root.IsNull()) return devices;
  EW_TRY(check_mapping(root, root, "the keys `format` and `devices`"));
  if (const YAML::Node format = root["format"]; format && format.Scalar() != kDevicesFormat) {
    return on_line_of(format,
                      invalid("this version reads format {}, not '{}'", kDevicesFormat, format.Scalar()));
  }
  for (const auto& section : root) {
    const std::string key = section.first.Scalar();
    if (key == "format" || (key == "devices" && section.second.IsNull())) continue;
    if (key != "devices")
      return on_line_of(section.first, invalid("unknown key '{}'", key).hint("put devices under `devices:`"));
    EW_TRY(check_mapping(section.second, section.first, "a name for each device"));
    for (const auto& entry : section.second)
      devices.push_back(EW_TRY(read_device(entry.first, entry.second, folder)));
  }
  return devices;
}

Result<std::vector<NamedDevice>> parse_devices(std::string_view contents, const Path& folder) {
  return read_devices(EW_TRY(parse_yaml(contents, kMaxDevicesFile)), folder);
}

}  // namespace

Result<std::vector<NamedDevice>> read_named_devices() {
  Path path;
  if (const char* chosen = environment_value("EDGEWISE_DEVICES")) {
    path = chosen;
  } else {
    const char *config = environment_value("XDG_CONFIG_HOME"), *home = environment_value("HOME");
    path = (config ? Path(config) : Path(home ? home : "/") / ".config") / "edgewise/devices.yaml";
    if (std::error_code unknown; !std::filesystem::exists(path, unknown)) return std::vector<NamedDevice>();
  }
  const FileBytes file = EW_TRY(FileBytes::open(path));
  return parse_devices(file.text(), path.parent_path()).within("{}", path.string());
}

}  // namespace edgewise
