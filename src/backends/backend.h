// A back end turns a model into an artifact, and runs that artifact on a device.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "devices/device.h"
#include "formats/model.h"

namespace edgewise {

// What a back end runs: for `cpu`, a plan file.
struct Artifact {
  FileBytes file;
  std::vector<Port> inputs, outputs;
  std::vector<std::string> notes;  // how running it differs from the letter of its model
};

struct BuildOptions {
  ImportOptions import;
  CompileOptions compile;
};

// What the user asked of the engine. The back end chooses the rest.
struct EngineRequest {
  std::optional<int64_t> threads;
  std::optional<Isa> isa;
  LoadOptions load;
};

// What the engine will run on, and how.
struct EngineSetup {
  std::string cpu;
  int64_t cores = 1, threads = 1;
  Isa isa = Isa::kScalar;
  LoadOptions load;
};

// An artifact that is loaded on a device. Results have the types that the artifact promises.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual const runner::Loaded& loaded() const = 0;
  virtual Result<std::vector<Tensor>> run(std::vector<Tensor> inputs) = 0;
  // `pixels` has a row for each picture, and each output a row for each batch.
  virtual Result<std::vector<Tensor>> run_pictures(const Tensor& pixels,
                                                   const Normalization& normalization) = 0;
  virtual Result<runner::Timings> benchmark(const runner::Benchmark& request) = 0;
};

struct Backend {
  std::string_view name;
  std::string_view extension;  // of its artifacts' files
  Result<Artifact> (*build)(const Model& model, const BuildOptions& options);
  bool (*is_artifact)(std::span<const std::byte> file);
  // Errors do not name the file.
  Result<Artifact> (*open_artifact)(const FileBytes& file);
  // Asks the device what it has, and refuses a request that it cannot meet. Quick.
  Result<EngineSetup> (*probe)(const Device& device, const EngineRequest& request);
  Result<std::unique_ptr<Engine>> (*load)(const Artifact& artifact, const Device& device,
                                          const EngineSetup& setup);
};

Result<const Backend*> find_backend(std::string_view name);

// A back end on a device that is known to have it.
struct Target {
  std::shared_ptr<Device> device;
  const Backend* backend = nullptr;
  EngineSetup setup;

  static Result<Target> open(std::string_view device, std::string_view backend, const EngineRequest& request);

  Result<std::unique_ptr<Engine>> load(const Artifact& artifact) const {
    return backend->load(artifact, *device, setup);
  }
};

}  // namespace edgewise
