#include <fnmatch.h>

#include "base/text.h"
#include "compiler/formats/other_engines.h"
#include "targets/backends/onnxruntime/onnx_engine.h"
#include "targets/backends/qnn/net_run.h"
#include "targets/backends/qnn/profile.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

constexpr BackendOption kQnnOptions[] = {
    {"qnn-soc", "NAME", "The SoC to compile for, as SM8650 or QNN's number for it"},
    {"qnn-performance", "MODE", "burst (default), sustained_high_performance, balanced and so on",
     BackendOption::Kind::kText,
     "burst sustained_high_performance high_performance balanced low_balanced high_power_saver power_saver "
     "low_power_saver extreme_power_saver default"},
    {"qnn-shared-buffers", "", "Keep inputs and outputs in memory that the HTP shares",
     BackendOption::Kind::kToggle},
    {"qnn-net-run", "PROGRAM", "On the device; default over adb: /data/local/tmp/qnn-net-run"},
    {"keep-on-cpu", "A,B", "Nodes to keep off the HTP, by name or pattern", BackendOption::Kind::kCommaList},
    {"keep-on-cpu-types", "A,B", "ONNX operator types to keep on the CPU", BackendOption::Kind::kCommaList},
    kProviderOption,
    kPluginOption,
    kSessionOption,
    kLibraryOption,
    kFallbackOption};

constexpr const char* kContextBinary = ".bin";

// The plugin compiles for some other SoC where it does not know the name, and only logs that.
Result<std::string> soc_number(const std::string& name) {
  constexpr std::pair<std::string_view, int> kSocs[] = {
      {"SM8350", 30}, {"SM8450", 36},  {"SM8475", 42},  {"SM8550", 43},  {"SM8650", 57}, {"SM8750", 69},
      {"SM8850", 87}, {"QCM6490", 93}, {"QCS6490", 93}, {"QCS9100", 77}, {"SA8295", 39}};
  for (const auto& [known, number] : kSocs) {
    if (lower_case(known) == lower_case(name)) return std::to_string(number);
  }
  if (parse_number<uint16_t>(name) > 0) return name;
  return invalid("--qnn-soc: unknown SoC '{}'", name)
      .hint("give its soc_model number, or one of {}",
            join(kSocs, [](const auto& soc) { return soc.first; }));
}

// The plugin has no way to decline a node by its name, but it declines any whose shapes it cannot know.
// This hides the shapes of the nodes that must stay on the CPU, and returns their names.
Result<std::set<std::string>> keep_off_the_htp(const BackendOptionValues& flags, Artifact& artifact) {
  if (!flags.has("keep-on-cpu") && !flags.has("keep-on-cpu-types")) return std::set<std::string>();
  const Model model = EW_TRY(model_in(artifact));
  const ModelInfo info = EW_TRY(read_model_info(model));
  std::vector<const ModelInfo::Node*> cpu_nodes;
  std::set<std::string> names;
  for (const bool by_type : {false, true}) {
    const char* flag = by_type ? "keep-on-cpu-types" : "keep-on-cpu";
    for (const std::string& pattern : flags.all(flag)) {
      const size_t before = cpu_nodes.size();
      for (const ModelInfo::Node& node : info.nodes) {
        const std::string& word = by_type ? node.op : node.name;
        if (node.is_static || (word != pattern && fnmatch(pattern.c_str(), word.c_str(), 0) != 0)) continue;
        cpu_nodes.push_back(&node);
        names.insert(node.name);
      }
      if (cpu_nodes.size() == before)
        return invalid("--{}: no node matches '{}'", flag, pattern).hint("`edgewise inspect` lists them");
    }
  }
  artifact.file = FileBytes::copy_of(bytes_of(EW_TRY(with_sizes_hidden(model, info, cpu_nodes))));
  return names;
}

Result<TimedSteps> profile_on_htp(const DeviceSession& session, OnnxInstallation installation,
                                  const Artifact& artifact, double run_seconds) {
  constexpr int64_t kRuns = 5;
  runner::NamedTexts& options = installation.session.provider_options;
  std::erase_if(options, [](const auto& option) { return option.first.starts_with("profiling_"); });
  options.insert(options.end(), {{"profiling_level", "detailed"}, {"profiling_file_path", "profile.csv"}});
  const std::unique_ptr<OnnxEngine> engine = EW_TRY(OnnxEngine::load(session, installation, artifact));
  return EW_TRY(QnnProfile::read(EW_TRY(engine->finish(kRuns, "profile.csv")))).shares_of(run_seconds);
}

struct QnnInstallation {
  OnnxInstallation plugin;  // on the host where there is a `net_run`
  std::optional<NetRun> net_run;
};

Result<OnnxInstallation> find_qnn_plugin(Device& device, const BackendOptionValues& flags) {
  const std::string soc = flags.has("qnn-soc") ? EW_TRY(soc_number(flags.text("qnn-soc"))) : "";
  OnnxInstallation plugin =
      EW_TRY(OnnxInstallation::find(device, flags, "onnxruntime_qnn", "libonnxruntime_providers_qnn.so"));
  if (!plugin.choose_providers({"QNN"}).ok())
    return device_failure("ONNX Runtime {} ({}) has no QNN plugin beside it", plugin.library.version,
                          plugin.library.path)
        .hint("pip install onnxruntime-qnn, or name the plugin with --provider-library");
  if (std::ranges::none_of(plugin.session.provider_options,
                           [](const auto& option) { return option.first.starts_with("backend_"); }))
    plugin.add_provider_options(
        {{"backend_path", Path(plugin.library.plugin).replace_filename("libQnnHtp.so")}});
  // Otherwise the inputs' and outputs' Q/DQ nodes would run on the CPU.
  plugin.add_provider_options({{"offload_graph_io_quantization", "0"},
                               {"htp_performance_mode", flags.text("qnn-performance", "burst")}});
  if (!soc.empty()) plugin.add_provider_options({{"soc_model", soc}});
  return plugin;
}

Result<void> probe_net_run(Target& target) {
  const BackendOptionValues& flags = target.flags;
  NetRun net_run = EW_TRY(NetRun::find(*target.device, flags));
  OnnxInstallation plugin = EW_TRY(
      find_qnn_plugin(*EW_TRY(open_local_device()), flags).within("this machine, which compiles for it"));
  target.tool = "qnn-net-run " + net_run.version;
  target.fingerprint = fmt::format("{} {}", plugin.library.path, plugin.library.fingerprint);
  target.use_runtime_default_threads();
  target.probe_result = QnnInstallation{std::move(plugin), std::move(net_run)};
  return {};
}

class QnnBackend : public Backend {
 public:
  QnnBackend()
      : Backend({.name = "qnn",
                 .extension = ".onnx",
                 .options = kQnnOptions,
                 .optional_sidecar = kContextBinary}) {}

  Result<void> probe(Target& target, const EngineRequest& request) const override {
    Device& device = *target.device;
    const BackendOptionValues& flags = target.flags;
    if (flags.has("qnn-net-run") || (device.is_over_adb() && !flags.has(kLibraryOption.name)))
      return probe_net_run(target);
    OnnxInstallation plugin = EW_TRY(find_qnn_plugin(device, flags));
    plugin.bind_to(target);
    if (target.is_emulated && request.compile_only && !flags.has("qnn-soc"))
      return invalid("it has no HTP to compile for").hint("name the SoC with --qnn-soc");
    if (target.is_emulated && !request.compile_only && flags.has("qnn-shared-buffers"))
      return device_failure("QNN's emulator has no shared memory").hint("leave out --qnn-shared-buffers");
    target.probe_result = QnnInstallation{std::move(plugin), std::nullopt};
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& request) const override {
    const auto& found = target.probe_result_as<QnnInstallation>();
    EW_TRY(artifact.check_outputs_fixed());
    if (found.net_run && !target.flags.has("qnn-soc"))
      return invalid("a context binary for qnn-net-run is compiled here, for one SoC")
          .hint("name it with --qnn-soc");
    artifact.is_fp16 = true;
    if (!operator_types(EW_TRY(model_in(artifact))).contains("QuantizeLinear"))
      artifact.notes.emplace_back(
          target.is_emulated && !target.flags.has("qnn-soc")
              ? "an HTP computes floats in 16 bits, which the x86 emulator does only with --qnn-soc"
              : "the HTP computes floats in 16 bits");
    const std::set<std::string> cpu_nodes = EW_TRY(keep_off_the_htp(target.flags, artifact));
    const std::shared_ptr<Device> compiler = found.net_run ? EW_TRY(open_local_device()) : target.device;
    artifact = EW_TRY(compiler->with_session(Access::kShared, [&](const DeviceSession& session) {
      return compile_context(session, found.plugin, artifact, cpu_nodes, target.flags);
    }));
    if (const std::optional<CompiledContext> context = compiled_context(EW_TRY(model_in(artifact)))) {
      request.log("compiled by QNN " + context->sdk_version);
      artifact.sidecars[kContextBinary] = FileBytes::copy_of(bytes_of(context->bytes));
    } else if (found.net_run || request.extension == kContextBinary) {
      return unsupported("a bare context binary needs the whole model on the HTP")
          .hint("cut it with --outputs, or run it through ONNX Runtime");
    }
    if (request.extension == kContextBinary)
      artifact.file = std::exchange(artifact.sidecars, {}).at(kContextBinary);
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       const DeviceSession& session) const override {
    const auto& found = target.probe_result_as<QnnInstallation>();
    if (found.net_run)
      return found.net_run->load(artifact, artifact.sidecars.at(kContextBinary), session.link);
    OnnxInstallation plugin = found.plugin;
    if (target.flags.has("qnn-shared-buffers")) {
      plugin.add_provider_options({{"enable_htp_shared_memory_allocator", "1"}});
      plugin.session.allocator = "QnnHtpShared";
    }
    std::unique_ptr<OnnxEngine> engine = EW_TRY(OnnxEngine::load(session, plugin, artifact));
    // Cycles cannot be compared with the time of nodes on the CPU, so a partitioned model keeps the default.
    if (artifact.sidecars.contains(kContextBinary))
      engine->profiler = std::bind_front(profile_on_htp, session, plugin, artifact);
    return std::unique_ptr<Engine>(std::move(engine));
  }

 private:
  static Result<Artifact> compile_context(const DeviceSession& session, OnnxInstallation plugin,
                                          Artifact artifact, const std::set<std::string>& cpu_nodes,
                                          const BackendOptionValues& flags) {
    runner::NamedTexts& config = plugin.session.session_options;
    config.insert(config.end(), {{"ep.context_enable", "1"},
                                 {"ep.context_embed_mode", "1"},
                                 {"ep.context_file_path", "context.onnx"}});
    if (flags.has("qnn-soc")) plugin.add_provider_options({{"enable_htp_prepare_only", "1"}});
    const std::unique_ptr<OnnxEngine> engine = EW_TRY(OnnxEngine::load(session, plugin, artifact));
    const std::vector<runner::PlacedNode> nodes = EW_TRY(engine->placement());
    for (const runner::PlacedNode& node : nodes) {
      if (!node.name.empty() && cpu_nodes.contains(node.name) && node.provider != "CPU")
        return unsupported("node '{}' cannot be kept off the HTP", node.name);
    }
    if (std::ranges::count(nodes, "CPU", &runner::PlacedNode::provider) == std::ssize(nodes))
      return unsupported("QNN takes none of its nodes")
          .hint("check --qnn-soc and any --provider-option")
          .with_log(engine->log());
    const auto may_be_on_cpu = [&](const runner::PlacedNode& node) {
      return flags.has(kFallbackOption.name) || cpu_nodes.contains(node.name) ||
             (!cpu_nodes.empty() && is_conversion(node));
    };
    EW_TRY(record_placement(nodes, "QNN", may_be_on_cpu, artifact));
    artifact.build_seconds = engine->loaded().seconds;
    artifact.file = FileBytes::copy_of(bytes_of(EW_TRY(engine->finish(0, "context.onnx"))));
    return artifact;
  }
};

}  // namespace

const Backend& qnn_backend() {
  static const QnnBackend backend;
  return backend;
}

}  // namespace edgewise
