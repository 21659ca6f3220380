#include "targets/backends/qnn/net_run.h"

#include "base/text.h"
#include "targets/backends/qnn/profile.h"

namespace edgewise {
namespace {

constexpr const char *kContextName = "context.bin", *kInputList = "inputs.txt";

constexpr const char* kExtensions = R"({"backend_extensions":
  {"shared_library_path": "libQnnHtpNetRunExtensions.so", "config_file_path": "htp.json"}})";

// Versions differ in whether they make a tensor's name safe, and in whether they mark floats as native.
std::string result_pattern(int64_t inference, std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '?');
  return fmt::format("output/Result_{}/?(_){}?(_native).raw", inference, name);
}

class NetRunEngine : public ToolEngine {
 public:
  NetRunEngine(const NetRun& net_run, const Artifact& artifact)
      : ToolEngine(net_run.tool, artifact), net_run_(net_run) {}

 private:
  bool takes_lists() const override { return true; }

  Invocation invocation_for(int64_t inferences) const override {
    Invocation invocation{{"--backend", "libQnnHtp.so", "--retrieve_context", kContextName, "--input_list",
                           kInputList, "--output_dir", "output", "--use_native_input_files",
                           "--use_native_output_files"}};
    if (net_run_.shares_buffers) invocation.arguments.emplace_back("--shared_buffer");
    // On the HTP, --perf_profile has been replaced by this file.
    invocation.arguments.insert(invocation.arguments.end(), {"--config_file", "extensions.json"});
    invocation.files = {
        {"extensions.json", kExtensions},
        {"htp.json", fmt::format(R"({{"devices": [{{"cores": [{{"perf_profile": "{}"}}]}}]}})",
                                 net_run_.performance_mode)}};
    std::string list;
    for (int64_t inference = 0; inference < inferences; ++inference) {
      std::vector<std::string>& files = invocation.inputs.emplace_back();
      for (const Port& input : inputs_) {
        files.push_back(fmt::format("input_{}_{}.raw", inference, files.size()));
        list += inputs_.size() == 1 ? files.back() : fmt::format("{}:={}", input.name, files.back());
        list += files.size() == inputs_.size() ? '\n' : ' ';
      }
      std::vector<std::string>& results = invocation.outputs.emplace_back();
      for (const Port& output : outputs_) results.push_back(result_pattern(inference, output.name));
    }
    invocation.files.emplace_back(kInputList, list);
    return invocation;
  }

  Result<QnnProfile> profile_of(int64_t runs, const char* level, runner::Executed& run) const {
    Invocation invocation = invocation_for(1);
    invocation.arguments.insert(
        invocation.arguments.end(),
        {"--num_inferences", std::to_string(runs), "--keep_num_outputs", "1", "--profiling_level", level});
    run = EW_TRY(run_on_noise(invocation));
    Tool viewer = tool_;
    viewer.path = Path(tool_.path).replace_filename("qnn-profile-viewer");
    viewer.success_marker.clear();
    viewer.hint = "put it beside qnn-net-run";
    const runner::Executed view = EW_TRY(viewer.run(
        *folder_, {"--input_log", "output/qnn-profiling-data_0.log", "--output", "profile.csv"})());
    QnnProfile profile = EW_TRY(viewer.read(folder_->fetch("profile.csv"), view, QnnProfile::read));
    if (std::ssize(profile.run_seconds) == runs) return profile;
    return tool_.annotate(
        device_failure("its profile has {} of {} inferences", profile.run_seconds.size(), runs), run);
  }

  // qnn-net-run takes a count of inferences, and no duration.
  Result<Measurement> time(const Remaining& remaining) const override {
    constexpr int64_t kRunsForDuration = 50, kMaxRuns = 1000;
    const int64_t runs =
        std::clamp<int64_t>(remaining.runs, remaining.seconds > 0 ? kRunsForDuration : 1, kMaxRuns);
    Measurement measured;
    const QnnProfile profile = EW_TRY(profile_of(remaining.warmup_runs + runs, "basic", measured.run));
    measured.seconds.assign(profile.run_seconds.begin() + remaining.warmup_runs, profile.run_seconds.end());
    measured.load_seconds = profile.load_seconds;
    measured.first_run_seconds = profile.run_seconds[0];
    return measured;
  }

  Result<TimedSteps> profile(double run_seconds) const override {
    constexpr int64_t kRuns = 5;
    runner::Executed run;
    return EW_TRY(profile_of(kRuns, "detailed", run)).shares_of(run_seconds);
  }

  NetRun net_run_;
};

}  // namespace

Result<NetRun> NetRun::find(Device& device, const BackendOptionValues& flags) {
  const std::string path = flags.text("qnn-net-run");
  NetRun found{{path.empty() ? "/data/local/tmp/qnn-net-run" : program_path(path, device.is_remote()),
                "push it there with the SDK's libraries, or name it with --qnn-net-run",
                device.step_limit()}};
  if (const std::string folder = Path(found.tool.path).parent_path(); !folder.empty())
    found.tool.search_paths = {
        {"LD_LIBRARY_PATH", folder + ":"},
        {"ADSP_LIBRARY_PATH", folder + ";/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp;"}};
  const runner::Executed run = EW_TRY(found.tool.try_on(device, {"--version"}));
  // As in "QNN SDK v2.37.0.250724175447_124859".
  const size_t at = run.log.find(" v2.");
  if (at == std::string::npos) {
    EW_TRY(found.tool.check(run));
    return found.tool.annotate(device_failure("its version is not 2, which is all that we know"), run);
  }
  found.version = run.log.substr(at + 2, run.log.find_first_of(" \r\n", at + 2) - at - 2).substr(0, 60);
  found.tool.success_marker = "Finished Executing Graphs";
  found.performance_mode = flags.text("qnn-performance", "burst");
  found.shares_buffers = flags.has("qnn-shared-buffers");
  return found;
}

Result<std::unique_ptr<Engine>> NetRun::load(const Artifact& artifact, const FileBytes& context,
                                             Connection& link) const {
  for (const Port& input : artifact.inputs) {
    if (artifact.inputs.size() > 1 && input.name.find_first_of(" \t\r\n") != std::string::npos)
      return unsupported("qnn-net-run's input list cannot hold the name '{}'", input.name)
          .hint("rename that input");
  }
  return ToolEngine::load(std::make_unique<NetRunEngine>(*this, artifact), link, kContextName, context);
}

}  // namespace edgewise
