#include "cli/target_flags.h"

#include <fmt/format.h>
#include <set>

#include "base/text.h"
#include "cli/sweep_flags.h"
#include "cli/values.h"
#include "targets/backends/backend.h"

namespace edgewise::cli {
namespace {

// As taskset and sysfs write them: "4-7", "0,2".
Result<std::vector<int>> parse_cores(std::string_view text) {
  constexpr int kMostCores = 1024;
  std::set<int> cores;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<std::string_view> ends = split(part, '-');
    const int first = parse_number<int>(ends.front()).value_or(-1),
              last = parse_number<int>(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= kMostCores)
      return invalid("--cores: '{}' is not a list of cores", text).hint("write it as 4-7 or 0,2");
    for (int core = first; core <= last; ++core) cores.insert(core);
  }
  return std::vector(cores.begin(), cores.end());
}

Result<std::string> value_for(std::string_view flag, const std::vector<std::string>& values, size_t model,
                              size_t models) {
  if (values.size() <= 1) return values.empty() ? "" : values[0];
  if (values.size() == models) return values[model];
  return invalid("{} has {} values, for {} model{}", flag, values.size(), models, models == 1 ? "" : "s")
      .hint("give one, or one for each model");
}

}  // namespace

void DeviceFlags::declare_options(Flags& flags) {
  flags.group("Reaching a device (for one alone, write ADDRESS?NAME=VALUE&NAME=VALUE)");
  for (const DeviceOption& option : device_options())
    flags.choice({fmt::format("--{}", option.name), std::string(option.value), std::string(option.help)},
                 choices);
}

Result<std::vector<std::shared_ptr<Device>>> DeviceFlags::open_one(const std::string& address,
                                                                   const Notice& notice) const {
  const std::vector<NamedDevice> project =
      EW_TRY(is_device_address(address)) ? std::vector<NamedDevice>() : EW_TRY(devices_of_usual_project());
  return open_devices(address, choices, notice, project);
}

Result<std::vector<std::shared_ptr<Device>>> DeviceFlags::open(const Notice& notice) const {
  EW_TRY(settings_from(choices));
  std::vector<std::shared_ptr<Device>> devices;
  for (const std::string& address : addresses.empty() ? std::vector<std::string>{"local"} : addresses) {
    for (const std::shared_ptr<Device>& device : EW_TRY(open_one(address, notice))) {
      if (std::ranges::count(devices, device->name(), &Device::name) > 0)
        return invalid("device '{}' is given twice", device->name());
      devices.push_back(device);
    }
  }
  return devices;
}

void TargetFlags::declare(Flags& flags, Takes takes) {
  takes_ = takes;
  const bool is_for_plans = takes == Takes::kDevicesToTuneOn;
  flags.group("Where it runs");
  flags.repeated(
      {"--device", "DEVICE", "local (default), ssh://USER@HOST, adb://SERIAL, qemu://CPU or a name"},
      devices_.addresses);
  if (takes == Takes::kDevicesThatMayShare)
    flags.toggle("--share-data", "Deal the samples among the devices, which must be identical", shares_data_);
  std::vector<std::string> names = backend_names(is_for_plans);
  if (!is_for_plans) names[0] += " (default)";
  flags.comma_list(
      {"--backend", "NAME",
       is_for_plans ? fmt::format("{}; default: a winner's own, or {}", fmt::join(names, " or "), names[0])
                    : join(names) + " or your own"},
      backends_);

  flags.among(names_in(edgewise::backends(), &Backend::name));
  if (takes != Takes::kOneToBuildFor) {
    flags.integer(
        {"--threads", "N",
         is_for_plans ? "Default: a winner's own, or 1" : "Default: the device's big cores, up to 4"},
        threads_, 1, runner::kMaxThreads);
    flags.repeated({"--cores", "LIST", "Pin the threads to these cores, as in 4-7; default: one for each"},
                   cores_);
    if (!is_for_plans) {
      flags.text({"--isa", "ISA", "scalar, avx2, neon and so on; default: the best that the CPU has"}, isa_);
      flags.among(names_of(Isa{}));
    }
    flags.toggle("--tune", "Time each layer's kernels on the device, and keep the quickest", tune_);
  }
  flags.toggle("--no-cache", "Pack the weights or build the engine afresh, and do not keep that", no_cache_);
  flags.group("Other back ends");
  for (const BackendOption& option : backend_options(is_for_plans)) flags.backend_option(option, choices_);
  devices_.declare_options(flags);
}

Result<const Backend*> TargetFlags::backend(size_t model, size_t models) const {
  const auto is_ours = [](const std::string& name) { return find_backend(name).ok(); };
  if (runners_.empty() && !std::ranges::all_of(backends_, is_ours))
    runners_ = EW_TRY(runners_of_usual_project());
  const std::vector<const Backend*> all = EW_TRY(backends(runners_));
  for (const auto& choice : choices_.given) {
    const auto takes_it = [&](const Backend* one) {
      return std::ranges::count(one->options, choice.first, &BackendOption::name) > 0;
    };
    if (std::ranges::none_of(all, takes_it))
      return invalid("--{} is for --backend {}", choice.first,
                     (*std::ranges::find_if(edgewise::backends(), takes_it))->name);
  }
  if ((tune_ || !isa_.empty()) && std::ranges::none_of(all, &Backend::runs_plans))
    return invalid("--isa and --tune are for --backend {}", fmt::join(backend_names(true), " and "));
  return find_backend(
      backends_.empty() ? reference_backend().name : EW_TRY(value_for("--backend", backends_, model, models)),
      runners_);
}

Result<std::vector<const Backend*>> TargetFlags::backends(const CustomBackends& others) const {
  std::vector<const Backend*> all;
  for (const std::string& name :
       backends_.empty() ? std::vector<std::string>{reference_backend().name} : backends_) {
    const Backend* backend = EW_TRY(find_backend(name, others));
    if (std::ranges::count(all, backend) == 0) all.push_back(backend);
  }
  return all;
}

Result<EngineRequest> TargetFlags::request(size_t model, size_t models) const {
  EngineRequest request{.threads = threads_,
                        .load = {.use_cache = !no_cache_, .tune = tune_},
                        .choices = choices_,
                        .compile_only = takes_ == Takes::kOneToBuildFor};
  if (!isa_.empty() && !parse_name(isa_, request.isa.emplace()))
    return invalid("--isa: unknown instruction set '{}'", isa_)
        .hint("choose from: {}", join(names_of(Isa{})));
  if (!cores_.empty())
    request.pinned_cores = EW_TRY(parse_cores(EW_TRY(value_for("--cores", cores_, model, models))));
  return request;
}

bool TargetFlags::gives_a_list() const {
  const std::vector<std::string>& addresses = devices_.addresses;
  return !shares_data_ && (addresses.size() > 1 || (addresses.size() == 1 && names_several(addresses[0])));
}

Result<std::vector<std::shared_ptr<Device>>> TargetFlags::open_devices(const Notice& notice) const {
  if (takes_ <= Takes::kOneDevice && gives_a_list()) return invalid("this command takes one device");
  return devices_.open(notice);
}

Result<std::vector<Target>> TargetFlags::open(const Notice& notice) const {
  const Backend& chosen = *EW_TRY(backend());
  const EngineRequest wanted = EW_TRY(request());
  std::vector<Target> targets;
  for (const std::shared_ptr<Device>& device : EW_TRY(open_devices(notice))) {
    if (shares_data_ && !targets.empty()) {
      EW_TRY(targets[0].add_replica(device));
    } else {
      targets.push_back(EW_TRY(Target::probe(device, chosen, wanted)));
    }
  }
  return targets;
}

void TimingFlags::declare(Flags& flags) {
  constexpr int64_t kMostRestarts = 100;
  constexpr double kAWeek = 7 * 24 * 3600;
  const runner::Schedule usual;
  flags.group("Timing");
  flags.integer(
      {"--warmup", "N", fmt::format("Untimed runs after each load (default {})", usual.warmup_runs)}, warmup,
      1, runner::kMaxRuns);
  flags.integer({"--runs", "N",
                 fmt::format("Timed runs in a round; default: {} and {} s, or until ranked", usual.least_runs,
                             usual.least_seconds)},
                runs, 1, runner::kMaxRuns);
  flags.integer({"--rounds", "N", "Rounds after each load (default 1)"}, rounds, 1, runner::kMaxRounds);
  flags.integer({"--restarts", "N", "Load the model afresh N more times (default 0)"}, restarts, 0,
                kMostRestarts);
  flags.number({"--duration", "S", "Run for S seconds without a pause, in place of runs and rounds"},
               duration, 0.01, kAWeek);
}

Result<TimingOptions> TimingFlags::plan() const {
  TimingOptions plan{.restarts = restarts.value_or(0), .is_adaptive = !runs && !rounds && duration == 0};
  runner::Schedule& schedule = plan.schedule;
  schedule.warmup_runs = warmup.value_or(schedule.warmup_runs);
  schedule.rounds = rounds.value_or(schedule.rounds);
  if (runs) {
    schedule.least_runs = *runs;
    schedule.least_seconds = 0;
  }
  if (duration > 0 && (runs || rounds)) return invalid("--duration takes the place of --runs and --rounds");
  if (duration > 0) plan.sustain(duration);
  return plan;
}

}  // namespace edgewise::cli
