// A model in a device's own ONNX Runtime, by way of the dynamically linked runner.
#pragma once

#include "targets/backends/common/dynamic_runner.h"
#include "targets/backends/common/tool_engine.h"

namespace edgewise {

// For the tables of the back ends that use it.
inline constexpr BackendOption kLibraryOption{
    "onnxruntime", "LIBRARY", "libonnxruntime on the device, or its folder; default: a search"},
    kPluginOption{"provider-library", "LIBRARY", "The provider's plugin, on the device"},
    kProviderOption{"provider-option", "KEY=VALUE", "An option of the first provider",
                    BackendOption::Kind::kRepeated},
    kSessionOption{"session-option", "KEY=VALUE", "An entry of the session's configuration",
                   BackendOption::Kind::kRepeated},
    kFallbackOption{"allow-fallback", "", "Let nodes that the provider declines run on the CPU",
                    BackendOption::Kind::kToggle};

// What was found on a device, and how its sessions are to be made.
struct OnnxInstallation {
  DynamicRunner runner;
  runner::FindLibrary search;
  runner::OnnxLibrary library;
  runner::LoadOnnx session;  // but for the model and the threads
  bool allows_fallback = false;

  // With the options above. A plugin is looked for under those two names, unless the user names one.
  static Result<OnnxInstallation> find(Device& device, const BackendChoices& choices,
                                       const std::string& plugin_package = "",
                                       const std::string& plugin_name = "");

  // Each as the library calls it. The user may write it in any case.
  Result<void> choose_providers(const std::vector<std::string>& names);
  // The user's own stay.
  void add_provider_options(const runner::NamedTexts& options);
  bool is_on_cpu() const { return session.providers[0] == "CPU"; }
  void describe_in(Target& target, const Device& device) const;
};

class OnnxEngine : public Engine {
 public:
  // Loads the model again with profiling on, so that it does not slow the runs that are timed.
  using Profiler = Result<TimedSteps> (*)(Connection& link, OnnxInstallation installation,
                                          const Artifact& artifact, const Target& target, double run_seconds);

  static Result<std::unique_ptr<OnnxEngine>> load(Connection& link, const OnnxInstallation& installation,
                                                  const Artifact& artifact, const Target& target,
                                                  Profiler profiler = nullptr);

  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                 const runner::Wanted& wanted) override;
  Awaited<runner::Timings> start(const runner::Schedule& schedule) override;

  // What the library has printed.
  std::string log() const;
  // It may end the session.
  Result<std::vector<runner::PlacedNode>> placement() const;
  // Runs it so many times, ends the session, and gives a file that it has written.
  Result<std::string> finish(int64_t runs, const std::string& file) const;

 private:
  std::unique_ptr<RemoteFolder> bench_;
  OnnxInstallation installation_;
  Artifact artifact_;
  Target target_;
  Profiler profiler_ = nullptr;
  std::optional<std::vector<runner::PlacedNode>> nodes_;
};

// A Profiler, from ONNX Runtime's own trace.
Result<TimedSteps> profile_nodes(Connection& link, OnnxInstallation installation, const Artifact& artifact,
                                 const Target& target, double run_seconds);

// Keeps where the nodes are, and says so in a note. Refuses one on the CPU unless `may_be_on_cpu` allows it.
Result<void> enter_placement(std::vector<runner::PlacedNode> nodes, std::string_view provider,
                             const std::function<bool(const runner::PlacedNode&)>& may_be_on_cpu,
                             Artifact& artifact);

}  // namespace edgewise
