#include <set>

#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/target_flags.h"
#include "cli/winners.h"
#include "runner/machine.h"
#include "targets/devices/local.h"

namespace edgewise::cli {
namespace {

class PackageCommand : public Command {
 public:
  Help help() const override {
    return {"package", "Make a library and headers of models, or of a sweep's winners, to embed",
            "edgewise package out/ --arch aarch64,x86_64 -o my_app.tar.gz"};
  }

  void declare(Flags& flags) override {
    flags.several({"MODEL", "", "[NAME=]a model or plan; or a sweep's folder or results.json", true},
                  sources_);
    flags.text({"-o,--output", "FILE", "The .tar.gz to write", true}, output_);
    flags.text({"--name", "NAME", "Of the library; default: that of the output"}, request_.name);
    flags.comma_list({"--arch", "A,B", "x86_64, aarch64, armv7, android-aarch64, ...; default: this one"},
                     architectures_);
    flags.among(package::kArchitectures);
    flags.text({"--weights", "WHERE", "embedded (default), or files that the library maps"}, weights_);
    flags.among(std::array{"embedded", "files"});
    flags.toggle("--obfuscate", "Leave out the names of layers", obfuscates_);
    flags.text({"--winner-on", "DEVICE", "Whose winners to take, where a sweep's devices disagree"},
               winners_.device);
    flags.comma_list({"--only", "A,B", "Take just these of a sweep's models"}, winners_.models);
    model_.declare_options(flags);
    target_.declare(flags, TargetFlags::Takes::kDevicesToTuneOn);
  }

  Result<Outcome> run(Console& console) override {
    engine_ = EW_TRY(target_.request());
    EW_TRY(settle_flags());
    for (const std::string& source : sources_) EW_TRY(add(source));
    if (!has_a_sweep_ && !(winners_.device.empty() && winners_.models.empty()))
      return invalid("--winner-on and --only are for a sweep's results");
    for (package::Model& model : request_.models) EW_TRY(prepare(model).within("model '{}'", model.name));
    EW_TRY(request_.check());
    EW_TRY(check_output(output_, read_));
    if (engine_.load.tune) EW_TRY(tune_all(console));
    const package::Package made = EW_TRY(package::assemble(request_));
    EW_TRY(write_file(output_, made.archive));
    return console.print(PackageResults{output_, request_, std::ssize(made.archive), made.manifest});
  }

 private:
  Result<void> settle_flags() {
    if (!output_.ends_with(".tar.gz") && !output_.ends_with(".tgz"))
      return invalid("{}: a package is a .tar.gz", output_).hint("end its name with that");
    if (weights_ != "embedded" && weights_ != "files")
      return invalid("--weights: unknown value '{}'", weights_).hint("choose embedded or files");
    if (target_.names_a_device() && !engine_.load.tune)
      return invalid("--device is for --tune").hint("use --arch to choose a CPU");
    if (!engine_.load.tune && (!engine_.pinned_cores.empty() || !engine_.load.use_cache))
      return invalid("--cores and --no-cache are for --tune");
    if (const Backend* backend = EW_TRY(target_.backend()); !backend->runs_plans)
      return unsupported("a package holds plans, which {} cannot run", backend->name)
          .hint("use `edgewise compile` for its artifact");
    request_.embeds_weights = weights_ == "embedded";
    if (request_.name.empty()) request_.name = package::package_name_from(output_);
    if (architectures_.empty()) architectures_.emplace_back(runner::kOwnAbi);
    const std::set<std::string> once(architectures_.begin(), architectures_.end());
    request_.architectures.assign(once.begin(), once.end());
    EW_TRY(request_.check());
    for (const std::string& architecture : once) EW_TRY(runner_for(architecture, kRuntimeObject));
    return {};
  }

  Result<void> add(const std::string& source) {
    // An address or a file may have '=' in it too.
    const size_t sign = source.find('=');
    const bool is_named = sign < source.find('/') && !is_file(source) && !is_folder(source);
    const std::string path = is_named ? source.substr(sign + 1) : source;
    const bool is_sweep = extension_of(path) == ".json" || is_file(Path(path) / "results.json");
    std::vector<package::Model> models = EW_TRY(is_sweep ? winners_in(path) : model_in(path));
    if (is_named && models.size() > 1)
      return invalid("{}: has {} models, which cannot share a name", path, models.size());
    if (is_named) models[0].name = source.substr(0, sign);
    request_.models.insert(request_.models.end(), models.begin(), models.end());
    return {};
  }

  Result<std::vector<package::Model>> winners_in(const std::string& path) {
    EW_TRY(model_.suit_an_artifact());
    has_a_sweep_ = true;
    const ResultsFile results = EW_TRY(ResultsFile::open(path));
    read_.push_back(results.path);
    return winners_of(results, winners_, read_).within("{}", results.path.string());
  }

  Result<std::vector<package::Model>> model_in(const std::string& path) {
    const Backend* backend = EW_TRY(target_.backend());
    const OpenedModel opened = EW_TRY(model_.open(path, *backend));
    read_.insert(read_.end(), opened.files.begin(), opened.files.end());
    const package::Model model{package::model_name_from(opened.path.stem().string()),
                               EW_TRY(opened.build(*backend)), backend};
    return std::vector{model};
  }

  // The flags win over what a sweep measured with.
  Result<void> prepare(package::Model& model) const {
    if (target_.names_a_backend()) model.backend = EW_TRY(target_.backend());
    model.threads = engine_.threads.value_or(model.threads);
    runner::NamedTexts& choices = model.choices.given;
    std::erase_if(choices, [&](const auto& choice) { return engine_.choices.has(choice.first); });
    choices.insert(choices.end(), engine_.choices.given.begin(), engine_.choices.given.end());
    model.choices = EW_TRY(model.choices.among(model.backend->options));
    model.plan = EW_TRY(Target::portable(*model.backend, model.choices).compile(model.plan));
    return obfuscates_ ? package::obfuscate(model) : Result<void>();
  }

  Result<void> tune_all(Console& console) {
    for (const std::shared_ptr<Device>& device : EW_TRY(target_.open_devices(console.notice()))) {
      const runner::Machine& machine = device->machine();
      const std::string architecture = (machine.is_android ? "android-" : "") + machine.abi;
      if (std::ranges::count(request_.architectures, architecture) == 0)
        return invalid("device '{}' could not run the package that it is to tune", device->name())
            .hint("add --arch {}", architecture);
      for (package::Model& model : request_.models) {
        console.notice()(fmt::format("Tuning {} on {}", model.name, device->name()));
        EW_TRY(package::tune(model, device, engine_).within("model '{}'", model.name));
      }
    }
    return {};
  }

  std::vector<std::string> sources_, architectures_;
  std::string output_, weights_ = "embedded";
  WinnerChoice winners_;
  bool obfuscates_ = false, has_a_sweep_ = false;
  ModelFlags model_{ModelFlags::Takes::kOnnxOrArtifact};
  TargetFlags target_;

  EngineRequest engine_;
  package::Request request_;
  std::vector<Path> read_;
};

}  // namespace

std::unique_ptr<Command> package_command() { return std::make_unique<PackageCommand>(); }

}  // namespace edgewise::cli
