#include "workflow/config/config.h"

#include "targets/devices/address.h"
#include "workflow/config/option_groups.h"
#include "workflow/config/project.h"

namespace edgewise {
namespace {

template <class T>
Result<T> value_for_model(std::string_view option, const std::vector<T>& values, size_t index, size_t count) {
  if (values.size() <= 1) return values.empty() ? T() : values[0];
  if (values.size() == count) return values[index];
  return invalid("--{} has {} values, for {} model{}", option, values.size(), count, count == 1 ? "" : "s")
      .hint("give one, or one for each model")
      .about(option);
}

}  // namespace

Result<std::string> TargetConfig::backend_name(size_t index, size_t count) const {
  return backends.empty() ? reference_backend().name : value_for_model("backend", backends, index, count);
}

Result<EngineRequest> TargetConfig::engine_request(size_t index, size_t count) const {
  EngineRequest request = engine;
  request.pinned_cores = EW_TRY(value_for_model("cores", cores, index, count));
  return request;
}

Result<std::vector<const Backend*>> TargetConfig::find_backends() const {
  std::vector<const Backend*> found;
  for (const std::string& name : backends) {
    const Backend* backend = EW_TRY(find_backend(name, custom_backends).about("backend"));
    if (std::ranges::count(found, backend) == 0) found.push_back(backend);
  }
  if (found.empty()) found.push_back(&reference_backend());
  return found;
}

bool TargetConfig::names_several_devices() const {
  return !shares_data && (devices.size() > 1 || (devices.size() == 1 && names_several(devices[0])));
}

Result<TimingOptions> TimingConfig::resolve() const {
  if (duration && (runs || rounds))
    return invalid("--duration takes the place of --runs and --rounds").about("duration");
  TimingOptions options{.restarts = restarts, .is_adaptive = !runs && !rounds && !duration};
  runner::Schedule& schedule = options.schedule;
  schedule.warmup_runs = warmup.value_or(schedule.warmup_runs);
  schedule.rounds = rounds.value_or(schedule.rounds);
  if (runs) {
    schedule.min_runs = *runs;
    schedule.min_seconds = 0;
  }
  if (duration) options.sustain(*duration);
  return options;
}

Result<Config> Config::from(Settings settings, std::string location) {
  Config config{.settings = std::move(settings), .location = std::move(location)};
  OptionTable table;
  add_sweep_options(table, config);
  EW_TRY(table.apply(config.settings));
  return config;
}

Error Config::locate(const Error& error) const {
  const Setting* setting = find_setting(settings, error.option());
  const std::string& place = setting ? setting->location : location;
  return place.empty() ? error : error.within("{}", place);
}

Result<void> Config::check() const {
  if (is_set("keep") && is_set("max-drop"))
    return invalid("--keep takes the place of --max-drop").about("keep");
  if (quantize.recipe.block < 16 || kLongestBlock % quantize.recipe.block != 0)
    return invalid("--block must be 16, 32, 64 or 128").about("block");
  if (!input_range.empty() && (input_range.size() != 2 || !(input_range[0] <= input_range[1])))
    return invalid("--input-range is two numbers, the lower first").about("input-range");
  if (scoring.expected && scoring.data.path.empty())
    return invalid("--expect needs samples to score").hint("give them with --data").about("expect");
  EW_TRY(timing.resolve());
  EW_TRY(settings_from(target.device_flags));
  return {};
}

Result<void> Config::complete(const Settings& flags) {
  settings = flags;
  const auto is_built_in = [](const std::string& name) { return find_backend(name).ok(); };
  if (!std::ranges::all_of(target.backends, is_built_in))
    target.custom_backends = EW_TRY(project::Project::read_default()).custom_backends;
  return check();
}

RandomInputs Config::random_inputs() const {
  RandomInputs random_inputs{scoring.seed};
  if (!input_range.empty()) random_inputs.range = {input_range[0], input_range[1]};
  return random_inputs;
}

}  // namespace edgewise
