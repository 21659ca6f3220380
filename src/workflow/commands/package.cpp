#include "workflow/commands/package.h"

#include "host/output_file.h"
#include "runner/machine.h"
#include "targets/devices/local.h"
#include "workflow/commands/setup.h"

namespace edgewise {
namespace {

// The request without its models, which can be checked before any slow work.
Result<package::Request> empty_package(const PackageCommand& command) {
  const TargetConfig& target = command.config.target;
  const LoadOptions& load = target.engine.load;
  if (!command.output.ends_with(".tar.gz") && !command.output.ends_with(".tgz"))
    return invalid("{}: a package is a .tar.gz", command.output).hint("end its name with that");

  if (!load.tune && !target.devices.empty())
    return invalid("--device is for --tune").hint("use --arch to choose a CPU");
  if (!load.tune && (!target.cores.empty() || !load.use_cache))
    return invalid("--cores and --no-cache are for --tune");
  if (const Backend* backend = EW_TRY(choose_backend(target)); !backend->runs_plans)
    return unsupported("a package holds plans, which {} cannot run", backend->name)
        .hint("use `edgewise compile` for its artifact");

  std::set<std::string> architectures(command.architectures.begin(), command.architectures.end());
  if (architectures.empty()) architectures.emplace(runner::kOwnAbi);
  package::Request request{
      .name = command.name.empty() ? package::package_name_from(command.output) : command.name,
      .architectures = {architectures.begin(), architectures.end()},
      .embeds_weights = command.weights == "embedded"};
  EW_TRY(request.check());
  for (const std::string& architecture : architectures) EW_TRY(device_program(architecture, kRuntimeObject));
  return request;
}

Result<std::vector<package::Model>> winners_at(const std::string& path, const PackageCommand& command,
                                               std::vector<Path>& read) {
  if (command.config.model != ModelConfig{})
    return invalid("--shape, --const and --outputs cannot change a plan")
        .hint("give the ONNX file that it was compiled from");
  const ResultsFile results = EW_TRY(ResultsFile::open(path));
  read.push_back(results.path);
  return winners_of(results, command.winners, read).within("{}", results.path.string());
}

Result<std::vector<package::Model>> model_at(const std::string& path, const Config& config,
                                             std::vector<Path>& read, const Progress& progress) {
  const Backend* backend = EW_TRY(choose_backend(config.target));
  const OpenedModel opened = EW_TRY(OpenedModel::open(source_at(path), config.model, progress));
  EW_TRY(opened.refuse_options_for_plan(config.model));
  read.insert(read.end(), opened.files.begin(), opened.files.end());
  auto plan = EW_TRY(opened.import_for(*backend));
  return std::vector{
      package::Model{package::model_name_from(opened.path.stem().string()), std::move(plan), backend}};
}

// The flags win over what a sweep measured with.
Result<void> apply_flags(const PackageCommand& command, package::Model& model) {
  const EngineRequest& engine = command.config.target.engine;
  if (command.config.is_set("backend")) model.backend = EW_TRY(choose_backend(command.config.target));
  model.threads = engine.threads.value_or(model.threads);
  runner::NamedTexts& flags = model.flags.values;
  std::erase_if(flags, [&](const auto& flag) { return engine.flags.has(flag.first); });
  flags.insert(flags.end(), engine.flags.values.begin(), engine.flags.values.end());
  model.flags = EW_TRY(model.flags.restricted_to(model.backend->options));
  model.plan = EW_TRY(Target::portable(*model.backend, model.flags).compile(model.plan));
  return command.obfuscates ? package::obfuscate(model) : Result<void>();
}

Result<void> tune_package(package::Request& request, const TargetConfig& target, const Notice& notice) {
  for (const DeviceGroup& group : EW_TRY(open_devices(target, notice))) {
    const std::shared_ptr<Device>& device = group.devices[0];
    const runner::Machine& machine = device->machine();
    const std::string architecture = (machine.is_android ? "android-" : "") + machine.abi;
    if (std::ranges::count(request.architectures, architecture) == 0)
      return invalid("device '{}' could not run the package that it is to tune", device->name())
          .hint("add --arch {}", architecture);
    for (package::Model& model : request.models) {
      notice(fmt::format("Tuning {} on {}", model.name, device->name()));
      EW_TRY(package::tune(model, device, EW_TRY(target.engine_request())).within("model '{}'", model.name));
    }
  }
  return {};
}

}  // namespace

Result<PackageResults> run_package(const PackageCommand& command, const Observer& observer) {
  package::Request request = EW_TRY(empty_package(command));
  std::vector<Path> read;
  bool has_sweep = false;
  for (const std::string& source : command.sources) {
    // A URL or a file's name may have '=' in it too.
    const size_t sign = source.find('=');
    const bool is_named = sign < source.find('/') && !is_file(source) && !is_folder(source);
    const std::string path = is_named ? source.substr(sign + 1) : source;
    const bool is_sweep = extension_of(path) == ".json" || is_file(Path(path) / "results.json");
    std::vector<package::Model> models = EW_TRY(
        is_sweep ? winners_at(path, command, read) : model_at(path, command.config, read, observer.progress));
    if (is_named && models.size() > 1)
      return invalid("{}: has {} models, which cannot share a name", path, models.size());
    if (is_named) models[0].name = source.substr(0, sign);
    request.models.insert(request.models.end(), models.begin(), models.end());
    has_sweep |= is_sweep;
  }
  if (!has_sweep && !(command.winners.device.empty() && command.winners.models.empty()))
    return invalid("--winner-on and --only are for a sweep's results");
  for (package::Model& model : request.models)
    EW_TRY(apply_flags(command, model).within("model '{}'", model.name));
  EW_TRY(request.check());
  EW_TRY(check_output(command.output, read));

  if (command.config.target.engine.load.tune)
    EW_TRY(tune_package(request, command.config.target, observer.notice));
  const package::Package made = EW_TRY(package::assemble(request));
  EW_TRY(write_file(command.output, made.archive));
  return PackageResults{command.output, request, std::ssize(made.archive), made.manifest};
}

}  // namespace edgewise
