#include "engine/api/settings.h"

#include "base/text.h"

namespace edgewise::embed {
namespace {

// Sets an option that every back end has. False if `name` is not such an option.
Result<bool> set_common(Settings& settings, std::string_view name, std::string_view value) {
  opencl::SessionSetup& setup = settings.setup;
  if (name == "backend") {
    if (value != "cpu" && value != "opencl") return invalid("choose cpu or opencl");
    settings.is_on_opencl = value == "opencl";
  } else if (name == "threads") {
    setup.cpu.threads = parse_number<int>(value).value_or(0);
    if (setup.cpu.threads < 1) return invalid("expected a number from 1");
  } else if (name == "cache") {
    if (value.empty()) return invalid("expected a folder");
    setup.cache.folder = value;
    setup.load.use_cache = true;
  } else if (name == "tune") {
    if (!value.empty()) return invalid("this switch takes no value");
    setup.load.tune = true;
  } else {
    return false;
  }
  return true;
}

// Returns whether the option is specific to OpenCL.
Result<bool> set_option(Settings& settings, std::string_view option) {
  const std::string_view name = option.substr(0, option.find('='));
  const std::string_view value = option.substr(std::min(name.size() + 1, option.size()));
  if (EW_TRY(set_common(settings, name, value).within("option '{}'", option))) return false;
  EW_TRY(settings.setup.options.set(name, value).within("option '{}'", option));
  return true;
}

}  // namespace

Result<Settings> Settings::parse(std::span<const char* const> defaults, const char* const* options) {
  Settings settings;
  for (const char* option : defaults) EW_TRY(set_option(settings, option));
  const char* for_opencl = nullptr;
  for (; options && *options; ++options) {
    if (EW_TRY(set_option(settings, *options))) for_opencl = *options;
  }
  if (for_opencl && !settings.is_on_opencl) return invalid("option '{}' is for backend=opencl", for_opencl);
  return settings;
}

}  // namespace edgewise::embed
