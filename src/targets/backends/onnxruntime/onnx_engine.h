// Runs a model in a device's own ONNX Runtime, through the dynamic runner.
#pragma once

#include "targets/backends/common/profile.h"
#include "targets/backends/common/resident_engine.h"

namespace edgewise {

// For the option tables of the back ends that use ONNX Runtime.
inline constexpr BackendOption kLibraryOption{
    "onnxruntime", "LIBRARY", "libonnxruntime on the device, or its folder; default: a search"},
    kPluginOption{"provider-library", "LIBRARY", "The execution provider's plugin, on the device"},
    kProviderOption{"provider-option", "KEY=VALUE", "An option of the first execution provider",
                    BackendOption::Kind::kAssignments},
    kSessionOption{"session-option", "KEY=VALUE", "An entry of the session's configuration",
                   BackendOption::Kind::kAssignments},
    kFallbackOption{"allow-fallback", "", "Let nodes that the execution provider declines run on the CPU",
                    BackendOption::Kind::kToggle};

// The library that was found on a device, and how to create its sessions.
struct OnnxInstallation {
  runner::OnnxLibrary library;
  runner::LoadOnnx session;  // OnnxEngine::load() fills in the model

  // Takes the options above. A plugin is looked for under the two names, unless the user names one.
  static Result<OnnxInstallation> find(Device& device, const BackendOptionValues& flags,
                                       const std::string& plugin_package = "",
                                       const std::string& plugin_name = "");

  // The names may be in any case, with or without "ExecutionProvider".
  Result<void> choose_providers(const std::vector<std::string>& names);
  bool has_provider_option(std::string_view key) const;
  // An option that the user gave keeps its value.
  void add_provider_options(const runner::NamedTexts& options);
  // Names the library in the target, and takes the target's threads for the sessions.
  void bind_to(Target& target);
};

class OnnxEngine : public ResidentEngine {
 public:
  using ResidentEngine::ResidentEngine;
  // Sends the artifact's file, unless `installation.session.model` names a file on the device.
  static Result<std::unique_ptr<OnnxEngine>> load(const DeviceSession& session,
                                                  const OnnxInstallation& installation,
                                                  const Artifact& artifact);

  using ResidentEngine::start;
  Awaited<runner::Timings> start(const runner::Schedule& schedule) override;

  // What the library has printed.
  std::string log() const;
  // Each node's execution provider. This may end the session.
  Result<std::vector<runner::PlacedNode>> placement() const;
  // Runs the model `runs` times, ends the session, and gives a file that the session wrote.
  Result<std::string> finish(int64_t runs, const std::string& file);

  // Profiles in a second session, so that the timed runs are not slowed. The default reads ONNX Runtime's
  // trace.
  std::function<Result<TimedSteps>(double run_seconds)> profiler;

 private:
  std::optional<std::vector<runner::PlacedNode>> nodes_;
};

// Records the placement in the artifact, with a note. Refuses a node on the CPU unless `may_be_on_cpu` allows
// it.
Result<void> record_placement(std::vector<runner::PlacedNode> nodes, std::string_view provider,
                              const std::function<bool(const runner::PlacedNode&)>& may_be_on_cpu,
                              Artifact& artifact);

// Q/DQ, Reshape and Transpose nodes follow the nodes that an execution provider declines.
inline bool is_conversion(const runner::PlacedNode& node) {
  return node.op.ends_with("uantizeLinear") || node.op == "Reshape" || node.op == "Transpose";
}

// ONNX Runtime's profile: each node's median time, with its execution provider as its kernel.
Result<TimedSteps> read_onnxruntime_profile(std::string_view json);

}  // namespace edgewise
