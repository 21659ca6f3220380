// A back end turns a model into an artifact, and runs that artifact on a device.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/emit/compile.h"
#include "compiler/formats/model.h"
#include "runner/onnxruntime_messages.h"
#include "targets/backends/choices.h"
#include "targets/devices/device.h"

namespace edgewise {

// All that is known of an artifact, but its files.
struct ArtifactFacts {
  std::vector<Port> inputs, outputs;
  std::vector<std::string> notes;  // how running it differs from the letter of its model
  // Numbers that the engine only imitates, so that its timing says nothing of hardware that has them.
  std::string emulated_format;
  bool has_open_outputs = false;              // the data decides their shapes
  bool is_fp16 = false;                       // float32 runs as float16
  std::optional<double> build_seconds;        // of a vendor's compiler
  std::vector<runner::PlacedNode> placement;  // where another provider than the CPU's was asked for
  Bytes details;                              // the back end's own
  std::vector<std::pair<std::string, int64_t>> macs_by_place;  // where steps may fall back to the CPU

  void fields(Serializer& visit) {
    visit(inputs, outputs, notes, emulated_format, has_open_outputs, is_fp16, build_seconds, placement,
          details, macs_by_place);
  }
};

// What a back end runs: for `cpu`, a plan file.
struct Artifact : ArtifactFacts {
  FileBytes file;
  std::map<std::string, FileBytes> companions;  // other files that its making gave, by their extensions

  // Of all that decides its outputs.
  Hash key() const;
  // For work that needs fixed shapes.
  Result<void> check_outputs_fixed() const;
};

struct BuildOptions {
  ImportOptions import;
  CompileOptions compile;
};

// What the user asked of the engine. The back end chooses the rest.
struct EngineRequest {
  std::optional<int64_t> threads;
  std::optional<Isa> isa;
  std::vector<int> pinned_cores;
  int64_t sharers = 1;  // engines that will run at once
  LoadOptions load;
  BackendChoices choices;
  bool only_builds = false;  // so the device need not be able to run the artifact
};

class Driver;

// What the engine will run on, and how.
struct EngineSetup {
  std::string cpu;
  int64_t cores = 1, threads = 1;  // no threads where they are not ours to choose
  Isa isa = Isa::kScalar;
  std::vector<int> pinned_cores;
  LoadOptions load;
  BackendChoices choices;  // those of this back end
  std::shared_ptr<const Driver> driver;

  std::string tool;          // someone else's that does the work, with its version
  std::string stamp;         // whatever else tells one installation of that from another
  bool is_emulated = false;  // the device is, or the accelerator
  std::string untimed;       // why it cannot be timed, if it cannot
};

// An artifact that is loaded on a device. Results have the types that the artifact promises.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual const runner::Loaded& loaded() const = 0;
  // If not, each request starts a process, which must warm up afresh.
  virtual bool is_resident() const { return true; }
  // The samples must be in the device's store, and `bytes` are the same ones here. Runs are done in the order
  // that they were started, and may be started before earlier ones are awaited.
  virtual Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                         const runner::Wanted& wanted) = 0;
  // The engine must outlive the wait. It may add to loaded().
  virtual Awaited<runner::Timings> start(const runner::Schedule& schedule) = 0;
};

struct Target;

// What a vendor's compiler may need, beside the model.
struct Fitting {
  std::optional<Normalization> normalization;  // of the pictures that it will be given
  std::string extension;                       // of the file that the user asked for, if any
  Notice log = ignore_notice;
};

// A back end as it was found on one kind of device.
class Driver {
 public:
  virtual ~Driver() = default;

  // Makes what was built on this machine into what the target runs.
  virtual Result<Artifact> fit(const Artifact& built, const Target& /*target*/,
                               const Fitting& /*fitting*/) const {
    return built;
  }
  virtual Result<std::unique_ptr<Engine>> load(const Artifact& artifact, Connection& link,
                                               const EngineSetup& setup) const = 0;
};

struct Backend {
  std::string name;
  std::string extension;  // of its artifacts' files
  std::span<const BackendOption> options;
  // The QuantTarget that suits it.
  std::function<std::string(const BackendChoices& choices)> layout;
  // It needs no device.
  Result<Artifact> (*build)(const Model& model, const BuildOptions& options) = nullptr;
  // Null where an artifact does not say enough of itself to be run without its model.
  bool (*is_artifact)(std::span<const std::byte> file) = nullptr;
  // Errors do not name the file.
  Result<Artifact> (*open_artifact)(const FileBytes& file) = nullptr;
  // For a portable one: adds what its options mean for an artifact, whose file stays as it is.
  Result<Artifact> (*suit)(const Artifact& built, const BackendChoices& choices) = nullptr;
  // Completes the setup, or refuses a request that the device cannot meet.
  std::function<Result<void>(Device& device, const EngineRequest& request, EngineSetup& setup)> probe;
  std::string optional_companion;  // the extension of a file that only some of its artifacts have
  bool folds_pixels = false;       // the normalisation is part of its artifacts

  // If not, its artifacts are fitted to each device.
  bool is_portable() const { return is_artifact != nullptr; }
};

std::span<const Backend* const> backends();
// The options of all of them, each once.
std::vector<BackendOption> backend_options();

// Those that a project file adds.
using OtherBackends = std::vector<std::shared_ptr<const Backend>>;
Result<const Backend*> find_backend(std::string_view name, const OtherBackends& others = {});

// A back end on a device that is known to have it.
struct Target {
  std::shared_ptr<Device> device;
  const Backend* backend = nullptr;
  EngineSetup setup;
  std::vector<std::shared_ptr<Device>> twins;  // identical boards, which take shares of a dataset

  static Result<Target> on(const std::shared_ptr<Device>& device, const Backend& backend,
                           const EngineRequest& request);

  // Our own engine on this machine, at its best: what other targets are measured against.
  static Result<Target> host();
  bool is_like_host() const;

  // Refuses a board whose results could differ from this one's.
  Result<void> add_twin(const std::shared_ptr<Device>& twin);
  // The device, and then its twins.
  std::vector<std::shared_ptr<Device>> boards() const;

  // All that its outputs depend on, but the device and the artifact.
  std::string describe() const;

  Result<Artifact> fit(const Artifact& built, const Fitting& fitting) const {
    return backend->suit ? backend->suit(built, setup.choices) : setup.driver->fit(built, *this, fitting);
  }
  Result<std::unique_ptr<Engine>> load(const Artifact& artifact, const DeviceSession& visit) const {
    return setup.driver->load(artifact, visit.link, setup);
  }
};

}  // namespace edgewise
