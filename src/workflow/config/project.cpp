#include "workflow/config/project.h"

#include <algorithm>

#include "base/spelling.h"
#include "base/text.h"
#include "evaluation/data/preprocess.h"
#include "host/file_names.h"
#include "host/text_file.h"
#include "host/url.h"
#include "host/yaml_file.h"
#include "targets/devices/address.h"
#include "workflow/config/document.h"
#include "workflow/config/option_groups.h"

namespace edgewise::project {
namespace {

using Names = std::vector<std::string>;

// The keys that are not options.
Names own_keys_at(Level level) {
  if (level == Level::kModel) return {"path", "sha256", "weights", "weights-sha256"};
  return level == Level::kTop ? Names{"format", "models", "devices", "runners"} : Names{"address"};
}

class ProjectReader {
 public:
  explicit ProjectReader(const Document& document) : document_(document) {}

  Result<Project> read() {
    const std::vector<Entry> entries = EW_TRY(document_.entries_of({"", document_.root(), document_.root()}));
    // A later format may have any keys, so this comes first.
    const auto format = std::ranges::find(entries, "format", &Entry::key);
    if (format != entries.end() && EW_TRY(document_.text_of(*format)) != std::to_string(kFormat))
      return document_.locate(
          format->value, invalid("this version reads format {}, not '{}'", kFormat, format->value.Scalar())
                             .hint("use a later edgewise"));
    if (const auto runners = std::ranges::find(entries, "runners", &Entry::key); runners != entries.end())
      project_.custom_backends = EW_TRY(read_runners(document_, *runners));
    for (const Entry& entry : entries) {
      if (entry.key == "models") EW_TRY(for_each_named(entry, &ProjectReader::read_model));
      if (entry.key == "devices") EW_TRY(for_each_named(entry, &ProjectReader::read_device));
      EW_TRY(read_setting(entry, Level::kTop, project_.settings));
    }
    if (project_.models.empty())
      return document_.locate(document_.root(),
                              invalid("the project has no models")
                                  .hint("put one under `models:`, or start from `edgewise init MODEL`"));
    return std::move(project_);
  }

 private:
  // A mapping has names. A list has none, and its entries' keys are then empty.
  Result<void> for_each_named(const Entry& section, Result<void> (ProjectReader::*read_one)(const Entry&)) {
    const bool has_names = section.value.IsMap();
    for (Entry& entry : EW_TRY(has_names ? document_.entries_of(section) : document_.items_of(section))) {
      if (!has_names) entry.key.clear();
      EW_TRY((this->*read_one)(entry));
    }
    return {};
  }

  Result<void> read_model(const Entry& named) {
    Project::Model model{.source = {named.key}, .location = document_.location_of(named.at)};
    ModelSource& source = model.source;
    if (!named.key.empty()) EW_TRY(document_.check_model_name(named));
    for (const Entry& entry : named.value.IsScalar() ? std::vector{Entry{"path", named.at, named.value}}
                                                     : EW_TRY(document_.entries_of(named))) {
      ModelFile& file = entry.key.starts_with("weights") ? source.weights : source.file;
      if (entry.key == "path" || entry.key == "weights")
        file.path = document_.resolve(EW_TRY(document_.text_of(entry)));
      if ((entry.key == "sha256" || entry.key == "weights-sha256") && !entry.value.IsNull())
        file.sha256 = EW_TRY(document_.checksum_of(entry));
      EW_TRY(read_setting(entry, Level::kModel, model.settings));
    }
    if (source.file.path.empty()) return document_.locate(named.at, invalid("the model has no `path`"));
    if (source.weights.path.empty() && !source.weights.sha256.empty())
      return document_.locate(named.at, invalid("`weights-sha256` needs `weights`"));
    if (source.name.empty()) source.name = name_of_model(source.file.path);
    // Some file systems cannot tell cases apart.
    if (!model_names_.insert(lower_case(source.name)).second)
      return document_.locate(
          named.at, invalid("two models are called '{}'", source.name).hint("name each, as `NAME: PATH`"));
    project_.models.push_back(std::move(model));
    return {};
  }

  Result<void> read_device(const Entry& named) {
    Project::Device device{.name = named.key, .location = document_.location_of(named.at)};
    for (const Entry& entry : named.value.IsScalar() ? std::vector{Entry{"address", named.at, named.value}}
                                                     : EW_TRY(document_.entries_of(named))) {
      if (entry.key == "address") device.address = EW_TRY(document_.text_of(entry));
      EW_TRY(read_setting(entry, Level::kDevice, device.settings));
    }
    if (device.name.empty() || device.name == device.address) device.name = std::exchange(device.address, "");
    const bool is_own_address = EW_TRY(is_device_address(device.name).within("{}", device.location));
    if (device.name.empty()) return document_.locate(named.at, invalid("the device has no `address`"));
    if (!device.address.empty() && (is_own_address || device.name.find_first_of(":?") != std::string::npos))
      return document_.locate(named.at, invalid("'{}' cannot be the name of another address", device.name));
    if (!device.address.empty() && !EW_TRY(is_device_address(device.address).within("{}", device.location)))
      return document_.locate(named.at,
                              invalid("'{}' is not an address", device.address)
                                  .hint("write local, ssh://USER@HOST, adb://SERIAL or qemu://CPU"));
    project_.devices.push_back(std::move(device));
    return {};
  }

  static const Option* find_key(Level level, const std::string& key) {
    const std::vector<const Option*> options = options_at(level);
    const auto found = std::ranges::find(options, key, &Option::key);
    return found == options.end() ? nullptr : *found;
  }

  Error unknown_key(const Entry& entry, Level level) const {
    Names names = own_keys_at(level);
    for (const Option* option : options_at(level)) names.push_back(option->key);
    const std::string nearest = nearest_name(entry.key, names);
    const Error error = document_.locate(entry.at, invalid("unknown key '{}'", entry.key));
    if (level == Level::kTop && std::ranges::count(own_keys_at(Level::kModel), entry.key) > 0)
      return error.hint("it belongs under a model");
    if (find_key(Level::kTop, entry.key)) return error.hint("it belongs at the top of the file");
    if (sweep_options().find(entry.key) && !nearest.starts_with(entry.key))
      return error.hint("it can only be a flag: --{}", entry.key);
    // What users expect from other tools' files.
    if (entry.key.starts_with("budget"))
      return error.hint("the budgets are max-drop, keep, max-latency, max-memory and max-size");
    const bool means_folder = level == Level::kTop && (entry.key == "out" || entry.key == "output");
    return error.hint("did you mean '{}'?", means_folder ? "output-dir" : nearest);
  }

  Result<void> read_setting(const Entry& entry, Level level, Settings& settings) const {
    if (std::ranges::count(own_keys_at(level), entry.key) > 0) return {};
    const Option* option = find_key(level, entry.key);
    if (!option) return unknown_key(entry, level);
    if (entry.value.IsNull()) return {};

    auto values = EW_TRY(values_of(entry, *option));
    Setting setting{option->name, std::move(values), document_.location_of(entry.at)};
    if (setting.values.empty())
      return document_.locate(entry.at, invalid("'{}' is an empty list", entry.key).hint("leave it out"));
    for (std::string& value : setting.values) {
      if (option->is_path(value)) value = document_.resolve(value);
    }
    settings.push_back(std::move(setting));
    return {};
  }

  Result<void> check_choice(const Entry& item, const Names& choices) const {
    const std::string text = EW_TRY(document_.text_of(item));
    for (const std::string_view word : split(text, ',')) {
      if (!choices.empty() && std::ranges::count(choices, word) == 0)
        return document_.locate(item.value, invalid("{}: unknown value '{}'", item.key, word)
                                                .hint("did you mean '{}'?", nearest_name(word, choices)));
    }
    return {};
  }

  Result<Names> values_of(const Entry& entry, const Option& option) const {
    if (option.takes_mapping && entry.value.IsMap()) return assignments_of(entry);
    if (option.takes_yaml_list) return Names{EW_TRY(joined_value(entry))};
    if (option.type == Option::Type::kToggle)
      return Names{EW_TRY(document_.toggle_of(entry)) ? "true" : "false"};
    if (option.type != Option::Type::kList && option.type != Option::Type::kNumbers) {
      const std::string text = EW_TRY(document_.text_of(entry));
      if (option.is_path(text)) return Names{text};
    }
    Names choices = option.choices;
    if (option.name == "backend") {
      for (const auto& runner : project_.custom_backends) choices.push_back(runner->name);
    }
    for (const Entry& item : EW_TRY(document_.items_of(entry))) EW_TRY(check_choice(item, choices));
    return document_.texts_of(entry);
  }

  Result<std::string> joined_value(const Entry& entry) const {
    const std::string text = EW_TRY(document_.joined_text(entry));
    return text.ends_with(".npy") ? document_.resolve(text) : text;
  }

  Result<Names> assignments_of(const Entry& entry) const {
    Names assignments;
    for (const Entry& input : EW_TRY(document_.entries_of(entry)))
      assignments.push_back(input.key + "=" + EW_TRY(joined_value(input)));
    return assignments;
  }

  const Document& document_;
  Project project_;
  std::set<std::string> model_names_;
};

}  // namespace

std::vector<const Option*> options_at(Level level) {
  using enum Option::Scope;
  std::vector<const Option*> options;
  for (const Option& option : sweep_options().all()) {
    const bool belongs =
        level == Level::kTop
            ? option.scope != kCommandLine
            : option.scope == kModelOrDevice || option.scope == (level == Level::kModel ? kModel : kDevice);
    if (belongs) options.push_back(&option);
  }
  return options;
}

Result<Project> Project::read(const Path& file, const Path& mace_devices) {
  const Document document = EW_TRY(Document::open(file));
  const bool is_mace = is_mace_file(document);
  if (!is_mace && !mace_devices.empty())
    return invalid("--device-yml goes with a deployment file of MACE's")
        .hint("put the devices under `devices:`");
  Project project = EW_TRY(is_mace ? read_mace(document, mace_devices) : ProjectReader(document).read());

  // A wrong value is an error even where a flag or a filter would hide it.
  EW_TRY(Config::from(project.settings));
  for (const Model& model : project.models) EW_TRY(Config::from(model.settings));
  for (const Device& device : project.devices) EW_TRY(Config::from(device.settings));
  return project;
}

Result<Project> Project::read_default() { return is_file(kDefaultName) ? read(kDefaultName) : Project{}; }

Result<std::vector<NamedDevice>> Project::named_devices() const {
  std::vector<NamedDevice> named;
  for (const Device& device : devices) {
    if (device.address.empty()) continue;
    const Config config = EW_TRY(Config::from(sweep_options().overlay(settings, device.settings)));
    named.push_back({device.name, device.address, config.target.device_flags});
  }
  return named;
}

bool is_project_file(const Path& path) {
  return extension_of(path) == ".yaml" || extension_of(path) == ".yml";
}

Path output_folder_in(const Path& file) {
  const Result<FileBytes> contents = FileBytes::open(file);
  const std::string_view text = contents.ok() ? contents->text() : "";
  std::optional<Result<YAML::Node>> root = parse_yaml(text, kMaxProjectBytes);
  // The key's own line may be sound where the file is not.
  for (const std::string_view line : split_lines(root->ok() ? "" : text.substr(0, kMaxProjectBytes))) {
    if (line.starts_with("output-dir")) root.emplace(parse_yaml(line, kMaxProjectBytes));
  }

  const YAML::Node folder = root->ok() ? member_of(**root, "output-dir") : YAML::Node();
  return file.parent_path() / (folder.IsScalar() ? folder.Scalar() : "out");
}

std::string name_of_model(const std::string& path_or_url) {
  Path path = Path(public_name(path_or_url)).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (path.filename() == "saved_model.pb" && path.has_parent_path()) path = path.parent_path();
  const std::string name = is_folder(path_or_url) ? path.filename() : path.stem();
  return name.empty() || name.starts_with('.') ? "model" : name.size() > 128 ? name_for_file(name) : name;
}

}  // namespace edgewise::project
