#include "targets/backends/onnxruntime/onnx_engine.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace edgewise {
namespace {

// Unlike a program's bare name, a library's may be that of a folder on the host.
std::string library_path(const std::string& given, bool is_remote) {
  return program_path(!is_remote && is_folder(given) && !given.starts_with('/') ? "./" + given : given,
                      is_remote);
}

// The first few, with the conversions last since they say least.
std::string list_nodes(std::vector<runner::PlacedNode> nodes) {
  constexpr size_t kMaxListed = 4;
  std::stable_partition(nodes.begin(), nodes.end(), std::not_fn(is_conversion));
  const size_t more = nodes.size() - std::min(nodes.size(), kMaxListed);
  nodes.resize(nodes.size() - more);
  return join(nodes,
              [](const runner::PlacedNode& node) { return fmt::format("'{}' ({})", node.name, node.op); }) +
         (more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace

Result<OnnxInstallation> OnnxInstallation::find(Device& device, const BackendOptionValues& flags,
                                                const std::string& plugin_package,
                                                const std::string& plugin_name) {
  OnnxInstallation found;
  found.session.provider_options = EW_TRY(flags.assignments(kProviderOption.name));
  found.session.session_options = EW_TRY(flags.assignments(kSessionOption.name));
  const runner::FindLibrary search{0, library_path(flags.text(kLibraryOption.name), device.is_remote()),
                                   library_path(flags.text(kPluginOption.name), device.is_remote()),
                                   plugin_package, plugin_name};
  found.library = EW_TRY(ask_dynamic_runner(device, search));
  return found;
}

Result<void> OnnxInstallation::choose_providers(const std::vector<std::string>& names) {
  for (const std::string& given : names) {
    const std::string name = given.substr(0, lower_case(given).rfind("executionprovider"));
    const auto known = std::ranges::find(library.providers, lower_case(name), lower_case);
    const bool is_plugin = session.providers.empty() && !library.plugin.empty();
    if (known == library.providers.end() && !is_plugin)
      return device_failure("ONNX Runtime {} ({}) has no provider '{}'", library.version, library.path, given)
          .hint("it has {}; name another build with --onnxruntime, or a plugin with --provider-library",
                join(library.providers));
    session.providers.push_back(known == library.providers.end() ? name : *known);
  }
  return {};
}

bool OnnxInstallation::has_provider_option(std::string_view key) const {
  return std::ranges::count(session.provider_options, key, &runner::NamedTexts::value_type::first) > 0;
}

void OnnxInstallation::add_provider_options(const runner::NamedTexts& options) {
  for (const auto& option : options) {
    if (!has_provider_option(option.first)) session.provider_options.push_back(option);
  }
}

void OnnxInstallation::bind_to(Target& target) {
  session.threads = target.threads;
  session.cores = target.pinned_cores;
  target.tool = fmt::format("ONNX Runtime {} on {}", library.version, join(session.providers));
  target.fingerprint = fmt::format("{} {}", library.path, library.fingerprint);
  if (lower_case(session.providers[0]) != "qnn" || target.device->machine().abi != "x86_64") return;
  target.is_emulated = true;
  target.why_not_timed = "QNN's accelerator is emulated on x86";
}

Result<std::unique_ptr<OnnxEngine>> OnnxEngine::load(const DeviceSession& session,
                                                     const OnnxInstallation& installation,
                                                     const Artifact& artifact) {
  std::unique_ptr<EngineHandle> handle = EW_TRY(EngineHandle::in_dynamic_runner(session));
  EW_TRY(handle->post(runner::FindLibrary{0, installation.library.path, installation.library.plugin})());
  runner::LoadOnnx request = installation.session;
  if (request.model.empty()) {
    request.model = kOnnxName;
    EW_TRY(handle->put(kOnnxName, artifact.file));
  }
  request.inputs = artifact.inputs;
  request.outputs = artifact.outputs;
  request.has_dynamic_outputs = artifact.has_dynamic_outputs;
  // A model that was wholly on the accelerator when it was compiled must still be.
  if (!artifact.placement.empty() &&
      std::ranges::count(artifact.placement, "CPU", &runner::PlacedNode::provider) == 0)
    request.session_options.emplace_back("session.disable_cpu_ep_fallback", "1");
  const runner::LoadedOnnx reply = EW_TRY(handle->post(request)());

  auto engine = std::make_unique<OnnxEngine>(std::move(handle), artifact, LoadInfo{reply.loaded});
  engine->nodes_ = reply.nodes;
  engine->profiler = [session, installation, artifact](double /*run_seconds*/) -> Result<TimedSteps> {
    constexpr int64_t kRuns = 7;
    OnnxInstallation traced = installation;
    traced.session.profile = "trace";
    return read_onnxruntime_profile(
        EW_TRY(EW_TRY(load(session, traced, artifact))->finish(kRuns, "trace*.json")));
  };
  return engine;
}

Awaited<runner::Timings> OnnxEngine::start(const runner::Schedule& schedule) {
  runner::Schedule unprofiled = schedule;
  unprofiled.profile = false;
  return [this, reply = ResidentEngine::start(unprofiled), schedule]() -> Result<runner::Timings> {
    runner::Timings timings = EW_TRY(reply());
    if (!schedule.profile || timings.rounds.empty()) return timings;
    EW_TRY(handle_->post(runner::EndSession{})());  // a device may have no room for two sessions
    const runner::Round& round = timings.rounds[0];
    set_profile(EW_TRY(profiler(round.seconds / static_cast<double>(round.runs))), loaded_, timings);
    return timings;
  };
}

std::string OnnxEngine::log() const {
  const Result<std::string> text = handle_->fetch(runner::kEngineLog)();
  return text.ok() ? *text : "";
}

// Before 1.24 only the profile tells. It names the nodes on the CPU, and one fused node for each partition.
Result<std::vector<runner::PlacedNode>> OnnxEngine::placement() const {
  if (nodes_) return *nodes_;
  EW_TRY(handle_->post(runner::EndSession{})());
  std::vector<runner::PlacedNode> nodes;
  for (const TimedStep& node : EW_TRY(profiler(0)))
    nodes.push_back({node.step.name, node.step.op, node.step.kernel});
  return nodes;
}

Result<std::string> OnnxEngine::finish(int64_t runs, const std::string& file) {
  if (runs > 0) EW_TRY(ResidentEngine::start({.warmup_runs = runs, .rounds = 0})());
  EW_TRY(handle_->post(runner::EndSession{})());
  return handle_->fetch(file)().within("ONNX Runtime");
}

Result<void> record_placement(std::vector<runner::PlacedNode> nodes, std::string_view provider,
                              const std::function<bool(const runner::PlacedNode&)>& may_be_on_cpu,
                              Artifact& artifact) {
  std::vector<runner::PlacedNode> on_cpu = nodes;
  std::erase_if(on_cpu, [](const runner::PlacedNode& node) { return node.provider != "CPU"; });
  if (!std::ranges::all_of(on_cpu, may_be_on_cpu))
    return unsupported("{} leaves {} of {} nodes to the CPU: {}", provider, on_cpu.size(), nodes.size(),
                       list_nodes(on_cpu))
        .hint("--allow-fallback runs them there");
  if (!on_cpu.empty())
    artifact.notes.push_back(
        fmt::format("{} of {} nodes run on the CPU: {}", on_cpu.size(), nodes.size(), list_nodes(on_cpu)));
  artifact.placement = std::move(nodes);
  return {};
}

Result<TimedSteps> read_onnxruntime_profile(std::string_view json) {
  constexpr std::string_view kSuffix = "_kernel_time";
  TimedSteps steps;
  std::map<std::string, std::vector<double>> times;
  const bool is_valid = for_each_record(json, [&](const nlohmann::json& event) {
    std::string name = event.at("name");
    if (event.at("cat") != "Node" || !name.ends_with(kSuffix)) return;
    name.resize(name.size() - kSuffix.size());
    const std::string provider = event.at("args").at("provider");
    if (!times.contains(name))
      steps.push_back(
          {{name, event.at("args").at("op_name"), provider.substr(0, provider.rfind("ExecutionProvider"))}});
    times[name].push_back(event.at("dur").get<double>() / 1e6);
  });
  if (!is_valid) return device_failure("ONNX Runtime's profile is garbled");
  for (TimedStep& node : steps) {
    std::vector<double>& seconds = times[node.step.name];
    std::ranges::sort(seconds);
    node.seconds = seconds[(seconds.size() - 1) / 2];
  }
  return steps;
}

}  // namespace edgewise
