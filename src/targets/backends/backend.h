// A Backend probes a device, which gives a Target. It compiles an Artifact for that target, and loads the
// artifact there as an Engine.
#pragma once

#include <any>
#include <memory>

#include "targets/backends/artifact.h"
#include "targets/backends/engine.h"
#include "targets/backends/flags.h"
#include "targets/devices/device.h"

namespace edgewise {

// What the user asked of the engine. The back end chooses the rest.
struct EngineRequest {
  std::optional<int64_t> threads;
  std::optional<Isa> isa;
  std::vector<int> pinned_cores;
  int64_t concurrent_engines = 1;
  LoadOptions load;
  BackendOptionValues flags;
  bool compile_only = false;  // the device need not be able to run the artifact
};

// What a vendor's compiler may need, beside the model.
struct CompileRequest {
  std::optional<Normalization> normalization;  // of the images that the model will be given
  std::string extension;                       // of the file that the user asked for, if any
  Notice log = ignore_notice;
};

struct BackendTraits {
  std::string name;
  std::string extension;  // of its artifacts' files
  std::span<const BackendOption> options;
  // Plans are portable, and are compiled without a device. Any other artifact is compiled for one target,
  // which is slow.
  bool runs_plans = false;
  bool folds_normalization = false;  // its artifacts contain the input normalization
  std::string optional_sidecar;      // the extension of a file that only some of its artifacts have
  bool lists_accelerators = false;   // see Backend::accelerators()
  // The options that accelerators() and fetch_caches() take. They describe a device, and not a model.
  std::span<const BackendOption> discovery_options;
};

struct Target;

class Backend : public BackendTraits {
 public:
  explicit Backend(BackendTraits traits) : BackendTraits(std::move(traits)) {}
  virtual ~Backend() = default;

  // Our CPU engine is the default back end, and the reference that the others are compared with.
  bool is_reference() const;
  // The name of the QuantTarget whose QDQ layout suits this back end.
  virtual std::string quant_target(const BackendOptionValues& /*flags*/) const { return name; }

  // Gives compile()'s input, with the model's ports, and reaches no device.
  Result<Artifact> import_model(const Model& model, const ModelOptions& model_options) const {
    return runs_plans ? plan_artifact(model, model_options) : onnx_artifact(model, model_options);
  }

  // Callers use these three through Target. probe() finds the back end's software on the target's device and
  // completes the target, or refuses a request that the device cannot meet.
  virtual Result<void> probe(Target& target, const EngineRequest& request) const = 0;
  virtual Result<Artifact> compile(const Target& target, Artifact artifact,
                                   const CompileRequest& request) const = 0;
  virtual Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                               const DeviceSession& session) const = 0;

  // For `edgewise devices`: the device's GPUs or NPUs that this back end can use.
  virtual Result<std::vector<Description>> accelerators(Device& /*device*/,
                                                        const BackendOptionValues& /*flags*/) const {
    return std::vector<Description>();
  }
  // Copies the accelerators' compiled programs and tuning into a folder on the host, and gives the files.
  virtual Result<std::vector<Path>> fetch_caches(Device& /*device*/, const BackendOptionValues& /*flags*/,
                                                 const Path& /*folder*/) const {
    return std::vector<Path>();
  }
};

// The built-in back ends, with the reference first.
std::span<const Backend* const> backends();
inline const Backend& reference_backend() { return *backends()[0]; }
// Their options, each once. `plans_only` leaves out the back ends that do not run plans.
std::vector<BackendOption> backend_options(bool plans_only = false);
std::vector<std::string> backend_names(bool plans_only = false);

// The back ends that a project file defines.
using CustomBackends = std::vector<std::shared_ptr<const Backend>>;
Result<const Backend*> find_backend(std::string_view name, const CustomBackends& custom = {});

// A back end on a device that is known to have it.
struct Target {
  const Backend* backend = nullptr;
  BackendOptionValues flags;  // only those of this back end
  std::shared_ptr<Device> device;
  std::vector<std::shared_ptr<Device>> replicas;  // identical devices, which take shards of a dataset

  std::string cpu;
  int64_t cores = 1, threads = 1;  // `threads` is 0 where a vendor's runtime chooses
  Isa isa = Isa::kScalar;
  std::vector<int> pinned_cores;
  LoadOptions load_options;

  std::string tool;           // the vendor's runtime or the GPU that does the work, with its version
  std::string fingerprint;    // whatever else tells one installation of the tool from another
  bool is_emulated = false;   // the device or its accelerator
  std::string why_not_timed;  // empty if the target can be timed
  std::any probe_result;      // what probe() found, for the same back end's compile() and load()

  static Result<Target> probe(const std::shared_ptr<Device>& device, const Backend& backend,
                              const EngineRequest& request);
  // The reference back end on this machine, with its best instruction set.
  static Result<Target> host();
  // For a back end that runs plans: a target with no device, which can compile but not load.
  static Target portable(const Backend& backend, const BackendOptionValues& flags) {
    return {&backend, flags};
  }

  // For back ends.
  template <class Installation>
  const Installation& probe_result_as() const {
    return std::any_cast<const Installation&>(probe_result);
  }
  void use_runtime_default_threads() {
    threads = 0;
    pinned_cores.clear();
  }

  // Refuses a device whose results could differ from this target's.
  Result<void> add_replica(const std::shared_ptr<Device>& replica);
  // The device, and then its replicas.
  std::vector<std::shared_ptr<Device>> devices() const;

  // All that the outputs depend on, except the device and the artifact.
  std::string describe() const;

  // `imported` is from Backend::import_model() or open_plan(). A plan's file stays as it is.
  Result<Artifact> compile(const Artifact& imported, const CompileRequest& request = {}) const {
    return backend->compile(*this, imported, request);
  }
  Result<std::unique_ptr<Engine>> load(const Artifact& artifact, const DeviceSession& session) const {
    return backend->load(*this, artifact, session);
  }
};

}  // namespace edgewise
