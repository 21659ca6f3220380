#include "targets/backends/onnxruntime/onnx_engine.h"

#include "base/text.h"
#include "targets/backends/common/reports.h"

namespace edgewise {
namespace {

// It gives the library too, since each process must load that.
Result<std::unique_ptr<RemoteFolder>> start_dynamic_runner(Connection& link,
                                                           const OnnxInstallation& installation,
                                                           runner::OnnxLibrary& library) {
  std::unique_ptr<RemoteFolder> bench = EW_TRY(installation.runner.start(link));
  library = EW_TRY(bench->post(installation.search)());
  return bench;
}

// Unlike a program's, a bare name may be that of a folder here.
std::string library_path(const std::string& given, bool is_remote) {
  return program_path(!is_remote && is_folder(given) && !given.starts_with('/') ? "./" + given : given,
                      is_remote);
}

}  // namespace

Result<OnnxInstallation> OnnxInstallation::find(Device& device, const BackendChoices& choices,
                                                const std::string& plugin_package,
                                                const std::string& plugin_name) {
  OnnxInstallation found{.allows_fallback = choices.has(kFallbackOption.name)};
  found.session.provider_options = EW_TRY(choices.assignments(kProviderOption.name));
  found.session.session_options = EW_TRY(choices.assignments(kSessionOption.name));
  found.runner = EW_TRY(DynamicRunner::for_device(device));
  found.search = {0, library_path(choices.text(kLibraryOption.name), device.is_remote()),
                  library_path(choices.text(kPluginOption.name), device.is_remote()), plugin_package,
                  plugin_name};
  EW_TRY(device.with_session(Access::kNone, [&](const DeviceSession& session) -> Result<void> {
    EW_TRY(start_dynamic_runner(session.link, found, found.library));
    return {};
  }));
  found.search = {0, found.library.path, found.library.plugin};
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

void OnnxInstallation::add_provider_options(const runner::NamedTexts& options) {
  for (const auto& option : options) {
    if (std::ranges::count(session.provider_options, option.first, &runner::NamedTexts::value_type::first) ==
        0)
      session.provider_options.push_back(option);
  }
}

void OnnxInstallation::describe_in(Target& target, const Device& device) const {
  target.tool = fmt::format("ONNX Runtime {} on {}", library.version, join(session.providers));
  target.fingerprint = fmt::format("{} {}", library.path, library.stamp);
  if (lower_case(session.providers[0]) != "qnn" || device.machine().abi != "x86_64") return;
  target.is_emulated = true;
  target.why_not_timed = "QNN's accelerator is emulated on x86";
}

Result<std::unique_ptr<OnnxEngine>> OnnxEngine::load(Connection& link, const OnnxInstallation& installation,
                                                     const Artifact& artifact, const Target& target,
                                                     Profiler profiler) {
  auto engine = std::make_unique<OnnxEngine>();
  std::tie(engine->installation_, engine->artifact_, engine->target_, engine->profiler_) =
      std::tie(installation, artifact, target, profiler);
  engine->bench_ = EW_TRY(start_dynamic_runner(link, installation, engine->installation_.library));
  EW_TRY(engine->bench_->put(kOnnxName, artifact.file.bytes()));
  runner::LoadOnnx request = installation.session;
  request.model = kOnnxName;
  std::tie(request.inputs, request.outputs, request.has_open_outputs, request.threads, request.cores) =
      std::tie(artifact.inputs, artifact.outputs, artifact.has_dynamic_outputs, target.threads,
               target.pinned_cores);
  // What was all on the accelerator when it was fitted must still be.
  if (!artifact.placement.empty() &&
      std::ranges::count(artifact.placement, "CPU", &runner::PlacedNode::provider) == 0)
    request.session_options.emplace_back("session.disable_cpu_ep_fallback", "1");
  const runner::LoadedOnnx reply = EW_TRY(engine->bench_->post(request)());
  engine->loaded_ = {reply.loaded};
  engine->nodes_ = reply.nodes;
  return engine;
}

Awaited<runner::Outputs> OnnxEngine::start(const runner::Samples& samples,
                                           std::span<const std::byte> /*bytes*/,
                                           const runner::Wanted& wanted) {
  return bench_->post_for_outputs(runner::Run{0, samples, wanted}, artifact_.outputs, samples.count,
                                  samples.layout.batch);
}

Awaited<runner::Timings> OnnxEngine::start(const runner::Schedule& schedule) {
  runner::Schedule plain = schedule;
  plain.profile = false;
  return [this, reply = bench_->time(plain, 0), schedule]() -> Result<runner::Timings> {
    runner::Timings timings = EW_TRY(reply());
    if (!schedule.profile || timings.rounds.empty() || !profiler_) return timings;
    EW_TRY(bench_->post(runner::EndSession{})());  // a board may have no room for two
    const runner::Round& round = timings.rounds[0];
    const double mean = round.seconds / static_cast<double>(round.runs);
    enter_profile(EW_TRY(profiler_(bench_->link(), installation_, artifact_, target_, mean)), loaded_,
                  timings);
    return timings;
  };
}

std::string OnnxEngine::log() const {
  const Result<std::string> text = bench_->fetch(runner::kEngineLog)();
  return text.ok() ? *text : "";
}

// An older library's profile names the nodes on the CPU too, but has one node for each run of a provider's.
Result<std::vector<runner::PlacedNode>> OnnxEngine::placement() const {
  if (nodes_) return *nodes_;
  EW_TRY(bench_->post(runner::EndSession{})());
  std::vector<runner::PlacedNode> nodes;
  for (const TimedStep& one : EW_TRY(profile_nodes(bench_->link(), installation_, artifact_, target_, 0)))
    nodes.push_back({one.step.name, one.step.op, one.step.kernel});
  return nodes;
}

Result<std::string> OnnxEngine::finish(int64_t runs, const std::string& file) const {
  if (runs > 0) EW_TRY(bench_->time({.warmup_runs = runs, .rounds = 0}, 0)());
  EW_TRY(bench_->post(runner::EndSession{})());
  return bench_->fetch(file)().within("ONNX Runtime");
}

Result<TimedSteps> profile_nodes(Connection& link, OnnxInstallation installation, const Artifact& artifact,
                                 const Target& target, double /*run_seconds*/) {
  constexpr int64_t kRuns = 7;
  installation.session.profile = "trace";
  const std::unique_ptr<OnnxEngine> engine = EW_TRY(OnnxEngine::load(link, installation, artifact, target));
  return read_onnxruntime_profile(EW_TRY(engine->finish(kRuns, "trace*.json")));
}

Result<void> enter_placement(std::vector<runner::PlacedNode> nodes, std::string_view provider,
                             const std::function<bool(const runner::PlacedNode&)>& may_be_on_cpu,
                             Artifact& artifact) {
  const auto named = [](std::vector<runner::PlacedNode> some) {
    constexpr size_t kMostNamed = 4;
    // What a provider declines takes its conversions along, and those say least.
    std::stable_partition(some.begin(), some.end(), [](const runner::PlacedNode& node) {
      return !node.op.ends_with("uantizeLinear") && node.op != "Reshape" && node.op != "Transpose";
    });
    const size_t more = some.size() - std::min(some.size(), kMostNamed);
    some.resize(some.size() - more);
    return join(some,
                [](const runner::PlacedNode& node) { return fmt::format("'{}' ({})", node.name, node.op); }) +
           (more > 0 ? fmt::format(" and {} more", more) : "");
  };
  std::vector<runner::PlacedNode> on_cpu = nodes;
  std::erase_if(on_cpu, [](const runner::PlacedNode& node) { return node.provider != "CPU"; });
  if (!std::ranges::all_of(on_cpu, may_be_on_cpu))
    return unsupported("{} leaves {} of {} nodes to the CPU: {}", provider, on_cpu.size(), nodes.size(),
                       named(on_cpu))
        .hint("--allow-fallback runs them there");
  if (!on_cpu.empty())
    artifact.notes.push_back(
        fmt::format("{} of {} nodes run on the CPU: {}", on_cpu.size(), nodes.size(), named(on_cpu)));
  artifact.placement = std::move(nodes);
  return {};
}

}  // namespace edgewise
