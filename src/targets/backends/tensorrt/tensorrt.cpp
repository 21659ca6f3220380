#include "targets/backends/tensorrt/tensorrt.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "compiler/formats/other_engines.h"
#include "targets/backends/common/reports.h"
#include "targets/backends/tensorrt/needs.h"

namespace edgewise {
namespace {

constexpr BackendOption kTensorRtOptions[] = {
    {"trtexec", "PROGRAM", "On the device; default: on its PATH, or in /usr/src/tensorrt/bin"},
    {"trtexec-flag", "FLAG", "One more for trtexec, as in useDLACore=0", BackendOption::Kind::kRepeated}};

constexpr const char* kEngineName = "model.engine";

using Words = std::vector<std::string>;

struct Trtexec {
  Tool tool;
  TensorRtVersion version;
  Words own_flags;  // the user's

  bool has_flag(std::string_view name) const {
    return std::ranges::any_of(
        own_flags, [&](const std::string& flag) { return flag.substr(0, flag.find('=')) == name; });
  }
  bool has_precision_flag() const {
    return std::ranges::any_of(std::array{"--fp16", "--bf16", "--int8", "--fp8", "--int4", "--best"},
                               [&](const char* flag) { return has_flag(flag); });
  }
  Words with_own_flags(Words flags) const {
    flags.insert(flags.end(), own_flags.begin(), own_flags.end());
    return flags;
  }
};

// As trtexec makes a file's name of a tensor's.
std::string dumped_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return !std::isalnum(c) && !std::strchr("._-,", c); }, '_');
  return name;
}

class TrtexecEngine : public RawFileEngine {
 public:
  TrtexecEngine(std::unique_ptr<RemoteFolder> bench, const Trtexec& trtexec, const Artifact& artifact)
      : RawFileEngine(std::move(bench), trtexec.tool, artifact), trtexec_(trtexec) {}

 private:
  Call call_with(const Words& flags) const {
    Call call{.arguments = {fmt::format("--loadEngine={}", kEngineName)}, .inputs = {{}}};
    Words loads;
    for (const Port& input : inputs_) {
      call.inputs[0].push_back(fmt::format("input_{}.bin", loads.size()));
      const char* quote = input.name.find(':') == std::string::npos ? "" : "'";
      loads.push_back(fmt::format("{0}{1}{0}:{2}", quote, input.name, call.inputs[0].back()));
    }
    if (!loads.empty()) call.arguments.push_back(fmt::format("--loadInputs={}", fmt::join(loads, ",")));
    // These are the earlier versions' defaults. Without the first, the outputs would not even be copied back.
    if (trtexec_.version.major >= 11) {
      call.arguments.emplace_back("--includeDataTransfers");
      call.arguments.insert(call.arguments.end(), {"--noCudaGraph", "--noSpinWait"});
    }
    for (const std::string& flag : trtexec_.with_own_flags(flags)) call.arguments.push_back(flag);
    return call;
  }

  Call call_for(int64_t /*inferences*/) const override {
    Call call = call_with({"--warmUp=0", "--duration=0", "--iterations=1", "--dumpRawBindingsToFile"});
    Words& files = call.outputs.emplace_back();
    for (const Port& output : outputs_) files.push_back(dumped_name(output.name) + ".output.*.raw");
    return call;
  }

  // Its warm-up is a time and not a count, so it keeps its own.
  Result<Lap> time(const Lack& lack) const override {
    const double seconds = std::ceil(lack.seconds);
    Lap lap{EW_TRY(
        run_on_noise(call_with({fmt::format("--iterations={}", lack.runs),
                                fmt::format("--duration={:.0f}", seconds), "--exportTimes=times.json"}),
                     seconds))};
    const std::string times = EW_TRY(tool_.blame(bench_->fetch("times.json")(), lap.run));
    lap.seconds = EW_TRY(tool_.blame(read_trtexec_times(times), lap.run));
    lap.load_seconds = number_after("Engine deserialized in ", lap.run.log);
    return lap;
  }

  Result<TimedSteps> profile(double /*run_seconds*/) const override {
    const runner::Executed run =
        EW_TRY(run_on_noise(call_with({"--duration=0", "--exportProfile=profile.json"})));
    const std::string text = EW_TRY(tool_.blame(bench_->fetch("profile.json")(), run));
    return tool_.blame(read_trtexec_profile(text), run);
  }

  Trtexec trtexec_;
};

Result<Words> own_trtexec_flags(const BackendChoices& choices) {
  constexpr std::string_view kOurs[] = {
      "--onnx",       "--saveEngine", "--loadEngine",     "--loadInputs",     "--skipInference",
      "--iterations", "--duration",   "--exportTimes",    "--exportProfile",  "--noDataTransfers",
      "--infStreams", "--streams",    "--inputIOFormats", "--outputIOFormats"};
  Words flags;
  for (const std::string& given : choices.all("trtexec-flag")) {
    const std::string& flag = flags.emplace_back(given.starts_with("--") ? given : "--" + given);
    if (std::ranges::count(kOurs, flag.substr(0, flag.find('='))) > 0)
      return invalid("--trtexec-flag: {} would change what is run or measured", flag);
  }
  return flags;
}

// Every run starts with a line that has it, as in "[TensorRT v8601]" or "[TensorRT v100300]".
Result<TensorRtVersion> version_in(const runner::Executed& run, const Tool& tool) {
  constexpr std::string_view kLabel = "[TensorRT v";
  const size_t at = run.log.find(kLabel), first = at + kLabel.size();
  if (at == std::string::npos) {
    EW_TRY(tool.check(run));
    return tool.blame(device_failure("it does not give its version"), run);
  }
  const int number = parse_number<int>(run.log.substr(first, run.log.find(']', first) - first)).value_or(0);
  const int unit = number < 10000 ? 1000 : 10000;
  const TensorRtVersion version{number / unit, number % unit / 100, number % 100};
  if ((version.major == 8 && version.minor == 6) || version.major == 10 || version.major == 11)
    return version;
  return tool.blame(device_failure("we do not know the flags of TensorRT {}.{}", version.major, version.minor)
                        .hint("use 8.6, 10 or 11"),
                    run);
}

class TensorRtBackend : public Backend {
 public:
  TensorRtBackend() : Backend({.name = "tensorrt", .extension = ".engine", .options = kTensorRtOptions}) {}

  Result<void> probe(Target& target, const EngineRequest& /*request*/) const override {
    Device& device = *target.device;
    Trtexec trtexec{
        .tool = {program_path(target.choices.text("trtexec", "trtexec"), device.is_remote()),
                 "install TensorRT there, or name the program with --trtexec", device.step_limit()},
        .own_flags = EW_TRY(own_trtexec_flags(target.choices))};
    runner::Executed run = EW_TRY(try_tool(device, trtexec.tool, {"--help"}));
    if (run.ending == runner::Executed::Ending::kNeverStarted && !target.choices.has("trtexec")) {
      trtexec.tool.path = "/usr/src/tensorrt/bin/trtexec";
      run = EW_TRY(try_tool(device, trtexec.tool, {"--help"}));
    }
    const TensorRtVersion version = trtexec.version = EW_TRY(version_in(run, trtexec.tool));
    if (trtexec.has_flag("--useDLACore") && version.is_at_least(10, 8) && !version.is_at_least(11, 4))
      return device_failure("TensorRT {}.{} has no DLA", version.major, version.minor)
          .hint("use 10.7 or earlier, or 11.4 or later");
    trtexec.tool.last_word = "&&&& PASSED";
    target.tool = fmt::format("TensorRT {}.{}.{}", version.major, version.minor, version.patch);
    if (!trtexec.own_flags.empty()) target.tool += fmt::format(" with {}", fmt::join(trtexec.own_flags, " "));
    // An engine suits the GPU that built it. A Jetson may lack this program, but it cannot change its GPU.
    const runner::Executed gpus =
        EW_TRY(try_tool(device, {.path = "nvidia-smi", .step_seconds = device.step_limit()}, {"-L"}));
    target.fingerprint = Hash::of(bytes_of(gpus.log)).name();
    leave_threads_to_tool(target);
    target.installation = std::move(trtexec);
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& request) const override {
    const auto& trtexec = std::any_cast<const Trtexec&>(target.installation);

    EW_TRY(artifact.check_outputs_fixed());
    const Model model = EW_TRY(model_in(artifact));
    const TensorRtNeeds needs = EW_TRY(TensorRtNeeds::of(EW_TRY(survey_model(model)), trtexec.version));
    Compilation job{{{kOnnxName, artifact.file}}, EW_TRY(build_flags(trtexec, needs)), kEngineName};
    // Version 8 refuses weights that are int8 already.
    if (needs.int8 && trtexec.version.major < 10)
      job.sources[0].second = FileBytes::copy_of(bytes_of(EW_TRY(with_weights_in_float(model))));
    // It picks kernels by timing them.
    const Product engine =
        EW_TRY(compile_with(trtexec.tool, job, *target.device, Access::kExclusive, request.log));
    artifact.file = engine.file;
    artifact.build_seconds = engine.run.seconds;
    artifact.is_fp16 = trtexec.has_precision_flag();
    if (artifact.is_fp16)
      artifact.notes.emplace_back(
          "a --trtexec-flag lets TensorRT choose other precisions than the variant's");
    if (trtexec.has_flag("--allowGPUFallback"))
      artifact.notes.emplace_back("layers that the DLA lacks run on the GPU, and the build's log names them");
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       Connection& link) const override {
    const auto& trtexec = std::any_cast<const Trtexec&>(target.installation);

    std::unique_ptr<RemoteFolder> bench = EW_TRY(RemoteFolder::open(link));
    EW_TRY(bench->put(kEngineName, artifact.file.bytes()));
    return std::unique_ptr<Engine>(std::make_unique<TrtexecEngine>(std::move(bench), trtexec, artifact));
  }

 private:
  // The file's own types decide where the version allows, so that a row is of the variant that it names.
  static Result<Words> build_flags(const Trtexec& trtexec, const TensorRtNeeds& needs) {
    Words flags = {fmt::format("--onnx={}", kOnnxName), fmt::format("--saveEngine={}", kEngineName),
                   "--skipInference", "--noTF32"};
    const bool is_for_dla = trtexec.has_flag("--useDLACore");
    const bool has_precision = trtexec.has_precision_flag();
    if (is_for_dla && !needs.float16 && !needs.int8 && !has_precision)
      return unsupported("the DLA has only float16 and int8");
    const int major = trtexec.version.major;
    if (is_for_dla && needs.int8 && major <= 10)
      return unsupported("before TensorRT 11, the DLA takes no QuantizeLinear").hint("use fp16 there");
    if (!needs.int8 && !trtexec.has_flag("--calib") &&
        (trtexec.has_flag("--int8") || trtexec.has_flag("--best")))
      return unsupported("with --int8 or --best, TensorRT would invent ranges for a variant that has none");
    if (major == 10 && !is_for_dla && !has_precision) {
      flags.emplace_back("--stronglyTyped");
    } else if (major <= 10) {
      for (const auto& [is_needed, flag] : {std::pair(needs.float16, "--fp16"),
                                            {needs.int8, "--int8"},
                                            {needs.float8, "--fp8"},
                                            {needs.int4, "--int4"}}) {
        if (is_needed && !trtexec.has_flag(flag)) flags.emplace_back(flag);
      }
    }
    return trtexec.with_own_flags(flags);
  }
};

}  // namespace

const Backend& tensorrt_backend() {
  static const TensorRtBackend backend;
  return backend;
}

}  // namespace edgewise
