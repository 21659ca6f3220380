#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "compiler/formats/other_engines.h"
#include "targets/backends/common/tool_engine.h"
#include "targets/backends/tensorrt/precisions.h"
#include "targets/backends/tensorrt/reports.h"

namespace edgewise {
namespace {

constexpr BackendOption kTensorRtOptions[] = {
    {"trtexec", "PROGRAM", "On the device; default: on its PATH, or in /usr/src/tensorrt/bin"},
    {"trtexec-flag", "FLAG", "An extra flag for trtexec, as in useDLACore=0",
     BackendOption::Kind::kRepeated}};

constexpr const char* kEngineName = "model.engine";

using Words = std::vector<std::string>;

struct Trtexec {
  Tool tool;
  TensorRtVersion version;
  Words user_flags;

  bool has_flag(std::string_view name) const {
    return std::ranges::any_of(
        user_flags, [&](const std::string& flag) { return flag.substr(0, flag.find('=')) == name; });
  }
  bool has_precision_flag() const {
    return std::ranges::any_of(std::array{"--fp16", "--bf16", "--int8", "--fp8", "--int4", "--best"},
                               [&](const char* flag) { return has_flag(flag); });
  }
  Words with_user_flags(Words flags) const {
    flags.insert(flags.end(), user_flags.begin(), user_flags.end());
    return flags;
  }
};

// The file name that trtexec derives from a tensor's name.
std::string dumped_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return !std::isalnum(c) && !std::strchr("._-,", c); }, '_');
  return name;
}

class TrtexecEngine : public ToolEngine {
 public:
  TrtexecEngine(const Trtexec& trtexec, const Artifact& artifact)
      : ToolEngine(trtexec.tool, artifact), trtexec_(trtexec) {}

 private:
  Invocation invocation_with(const Words& flags) const {
    Invocation invocation{.arguments = {fmt::format("--loadEngine={}", kEngineName)}, .inputs = {{}}};
    Words loads;
    for (const Port& input : inputs_) {
      invocation.inputs[0].push_back(fmt::format("input_{}.bin", loads.size()));
      const char* quote = input.name.find(':') == std::string::npos ? "" : "'";
      loads.push_back(fmt::format("{0}{1}{0}:{2}", quote, input.name, invocation.inputs[0].back()));
    }
    if (!loads.empty()) invocation.arguments.push_back(fmt::format("--loadInputs={}", fmt::join(loads, ",")));
    // These restore the defaults before version 11. Without the first, the outputs are not even copied back.
    if (trtexec_.version.major >= 11)
      invocation.arguments.insert(invocation.arguments.end(),
                                  {"--includeDataTransfers", "--noCudaGraph", "--noSpinWait"});
    for (const std::string& flag : trtexec_.with_user_flags(flags)) invocation.arguments.push_back(flag);
    return invocation;
  }

  Invocation invocation_for(int64_t /*inferences*/) const override {
    Invocation invocation =
        invocation_with({"--warmUp=0", "--duration=0", "--iterations=1", "--dumpRawBindingsToFile"});
    Words& files = invocation.outputs.emplace_back();
    for (const Port& output : outputs_) files.push_back(dumped_name(output.name) + ".output.*.raw");
    return invocation;
  }

  // trtexec's warm-up is a time and not a count, so its default stays.
  Result<Measurement> time(const Remaining& remaining) const override {
    const double seconds = std::ceil(remaining.seconds);
    Measurement measured{EW_TRY(
        run_on_noise(invocation_with({fmt::format("--iterations={}", remaining.runs),
                                      fmt::format("--duration={:.0f}", seconds), "--exportTimes=times.json"}),
                     seconds))};
    measured.seconds = EW_TRY(tool_.read(folder_->fetch("times.json"), measured.run, read_trtexec_times));
    measured.load_seconds = number_after("Engine deserialized in ", measured.run.log);
    return measured;
  }

  Result<TimedSteps> profile(double /*run_seconds*/) const override {
    const runner::Executed run =
        EW_TRY(run_on_noise(invocation_with({"--duration=0", "--exportProfile=profile.json"})));
    return tool_.read(folder_->fetch("profile.json"), run, read_trtexec_profile);
  }

  Trtexec trtexec_;
};

Result<Words> user_flags_in(const BackendOptionValues& options) {
  constexpr std::string_view kReserved[] = {
      "--onnx",       "--saveEngine", "--loadEngine",     "--loadInputs",     "--skipInference",
      "--iterations", "--duration",   "--exportTimes",    "--exportProfile",  "--noDataTransfers",
      "--infStreams", "--streams",    "--inputIOFormats", "--outputIOFormats"};
  Words flags;
  for (const std::string& given : options.all("trtexec-flag")) {
    const std::string& flag = flags.emplace_back(given.starts_with("--") ? given : "--" + given);
    if (std::ranges::count(kReserved, flag.substr(0, flag.find('='))) > 0)
      return invalid("--trtexec-flag: {} would change what is run or measured", flag);
  }
  return flags;
}

// Every run starts with a line that has the version, as in "[TensorRT v8601]" or "[TensorRT v100300]".
Result<TensorRtVersion> version_in(const runner::Executed& run, const Tool& tool) {
  constexpr std::string_view kLabel = "[TensorRT v";
  const size_t at = run.log.find(kLabel), first = at + kLabel.size();
  if (at == std::string::npos) {
    EW_TRY(tool.check(run));
    return tool.annotate(device_failure("it does not give its version"), run);
  }
  const int number = parse_number<int>(run.log.substr(first, run.log.find(']', first) - first)).value_or(0);
  const int unit = number < 10000 ? 1000 : 10000;
  const TensorRtVersion version{number / unit, number % unit / 100, number % 100};
  if ((version.major == 8 && version.minor == 6) || version.major == 10 || version.major == 11)
    return version;
  return tool.annotate(
      device_failure("we do not know the flags of TensorRT {}.{}", version.major, version.minor)
          .hint("use 8.6, 10 or 11"),
      run);
}

class TensorRtBackend : public Backend {
 public:
  TensorRtBackend() : Backend({.name = "tensorrt", .extension = ".engine", .options = kTensorRtOptions}) {}

  Result<void> probe(Target& target, const EngineRequest& /*request*/) const override {
    Device& device = *target.device;
    auto user_flags = EW_TRY(user_flags_in(target.flags));
    Trtexec trtexec{
        .tool = {program_path(target.flags.text("trtexec", "trtexec"), device.is_remote()),
                 "install TensorRT there, or name the program with --trtexec", device.step_limit()},
        .user_flags = std::move(user_flags)};
    runner::Executed run = EW_TRY(trtexec.tool.try_on(device, {"--help"}));
    if (run.ending == runner::Executed::Ending::kNeverStarted && !target.flags.has("trtexec")) {
      trtexec.tool.path = "/usr/src/tensorrt/bin/trtexec";
      run = EW_TRY(trtexec.tool.try_on(device, {"--help"}));
    }
    const TensorRtVersion version = trtexec.version = EW_TRY(version_in(run, trtexec.tool));
    if (trtexec.has_flag("--useDLACore") && version.is_at_least(10, 8) && !version.is_at_least(11, 4))
      return device_failure("TensorRT {}.{} has no DLA", version.major, version.minor)
          .hint("use 10.7 or earlier, or 11.4 or later");
    trtexec.tool.success_marker = "&&&& PASSED";
    target.tool = fmt::format("TensorRT {}.{}.{}", version.major, version.minor, version.patch);
    if (!trtexec.user_flags.empty())
      target.tool += fmt::format(" with {}", fmt::join(trtexec.user_flags, " "));
    // An engine suits the GPU that built it. A Jetson may lack nvidia-smi, but it cannot change its GPU.
    const runner::Executed gpus =
        EW_TRY(Tool{.path = "nvidia-smi", .step_seconds = device.step_limit()}.try_on(device, {"-L"}));
    target.fingerprint = Hash::of(bytes_of(gpus.log)).name();
    target.use_runtime_default_threads();
    target.probe_result = std::move(trtexec);
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& request) const override {
    const auto& trtexec = target.probe_result_as<Trtexec>();
    EW_TRY(artifact.check_outputs_fixed());
    const Model model = EW_TRY(model_in(artifact));
    const TensorRtPrecisions precisions =
        EW_TRY(TensorRtPrecisions::of(EW_TRY(read_model_info(model)), trtexec.version));
    auto flags = EW_TRY(build_flags(trtexec, precisions));
    CompilerJob job{{{kOnnxName, artifact.file}}, std::move(flags), kEngineName};
    // Version 8 refuses int8 initializers.
    if (precisions.int8 && trtexec.version.major < 10)
      job.sources[0].second = FileBytes::copy_of(bytes_of(EW_TRY(with_weights_in_float(model))));
    // TensorRT picks kernels by timing them, so it needs the device to itself.
    EW_TRY(run_compiler(trtexec.tool, job, *target.device, Access::kExclusive, request.log, artifact));
    artifact.is_fp16 = trtexec.has_precision_flag();
    if (artifact.is_fp16)
      artifact.notes.emplace_back(
          "a --trtexec-flag lets TensorRT choose other precisions than the variant's");
    if (trtexec.has_flag("--allowGPUFallback"))
      artifact.notes.emplace_back("layers that the DLA lacks run on the GPU, and the build's log names them");
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       const DeviceSession& session) const override {
    return ToolEngine::load(std::make_unique<TrtexecEngine>(target.probe_result_as<Trtexec>(), artifact),
                            session.link, kEngineName, artifact.file);
  }

 private:
  // The file's own types decide where the version allows, so that a result is of the variant that it names.
  static Result<Words> build_flags(const Trtexec& trtexec, const TensorRtPrecisions& precisions) {
    Words flags = {fmt::format("--onnx={}", kOnnxName), fmt::format("--saveEngine={}", kEngineName),
                   "--skipInference", "--noTF32"};
    const bool is_for_dla = trtexec.has_flag("--useDLACore");
    const bool has_precision = trtexec.has_precision_flag();
    if (is_for_dla && !precisions.float16 && !precisions.int8 && !has_precision)
      return unsupported("the DLA has only float16 and int8");
    const int major = trtexec.version.major;
    if (is_for_dla && precisions.int8 && major <= 10)
      return unsupported("before TensorRT 11, the DLA takes no QuantizeLinear").hint("use fp16 there");
    if (!precisions.int8 && !trtexec.has_flag("--calib") &&
        (trtexec.has_flag("--int8") || trtexec.has_flag("--best")))
      return unsupported("with --int8 or --best, TensorRT would invent ranges for a variant that has none");
    if (major == 10 && !is_for_dla && !has_precision) {
      flags.emplace_back("--stronglyTyped");
    } else if (major <= 10) {
      for (const auto& [is_needed, flag] : {std::pair(precisions.float16, "--fp16"),
                                            {precisions.int8, "--int8"},
                                            {precisions.float8, "--fp8"},
                                            {precisions.int4, "--int4"}}) {
        if (is_needed && !trtexec.has_flag(flag)) flags.emplace_back(flag);
      }
    }
    return trtexec.with_user_flags(flags);
  }
};

}  // namespace

const Backend& tensorrt_backend() {
  static const TensorRtBackend backend;
  return backend;
}

}  // namespace edgewise
