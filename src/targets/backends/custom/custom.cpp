// A back end that a project file defines with command templates.
#include <fmt/format.h>
#include <regex.h>

#include "base/text.h"
#include "host/text_file.h"
#include "targets/backends/command_template.h"
#include "targets/backends/common/tool_engine.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

constexpr const char* kListName = "input_list.txt";

using Placeholders = std::map<std::string, std::string, std::less<>>;

// A word in braces is a placeholder. Other braces, as a shell or JSON has them, are left alone.
Result<std::string> expand(std::string_view text, const Placeholders& values) {
  std::string expanded;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t end = text[at] == '{' ? text.find_first_not_of("abcdefghijklmnopqrstuvwxyz", at + 1) : at;
    if (end == std::string_view::npos || end <= at + 1 || text[end] != '}' || expanded.ends_with('$')) {
      expanded += text[at];
      continue;
    }
    const auto value = values.find(text.substr(at + 1, end - at - 1));
    if (value == values.end())
      return invalid("unknown placeholder {}", text.substr(at, end + 1 - at))
          .hint("it takes {}", join(values, [](const auto& known) { return "{" + known.first + "}"; }));
    expanded += value->second;
    at = end;
  }
  return expanded;
}

Result<std::vector<std::string>> expand(std::vector<std::string> words, const Placeholders& values) {
  for (std::string& word : words) word = EW_TRY(expand(word, values));
  return words;
}

class LatencyPattern {
 public:
  explicit LatencyPattern(const std::string& pattern)
      : is_compiled_(regcomp(&regex_, pattern.c_str(), REG_EXTENDED) == 0) {}
  LatencyPattern(const LatencyPattern&) = delete;
  LatencyPattern& operator=(const LatencyPattern&) = delete;
  ~LatencyPattern() {
    if (is_compiled_) regfree(&regex_);
  }

  bool has_one_group() const { return is_compiled_ && regex_.re_nsub == 1; }

  // One number for each line that matches: NaN where the group is no number.
  std::vector<double> numbers_in(std::string_view log) const {
    std::vector<double> numbers;
    for (const std::string_view line : split_lines(log)) {
      regmatch_t groups[2];
      if (regexec(&regex_, std::string(line).c_str(), 2, groups, 0) != 0 || groups[1].rm_so < 0) continue;
      numbers.push_back(parse_number<double>(line.substr(groups[1].rm_so, groups[1].rm_eo - groups[1].rm_so))
                            .value_or(NAN));
    }
    return numbers;
  }

 private:
  regex_t regex_{};
  bool is_compiled_;
};

// With every placeholder expanded except {sample} and {index}.
struct ExpandedTemplate : CommandTemplate {
  std::string artifact;
  bool takes_list = false;
  double seconds_in_unit = 0;

  std::string file_for(const std::string& pattern, int64_t sample, size_t index) const {
    return *expand(pattern, {{"sample", std::to_string(sample)}, {"index", std::to_string(index)}});
  }
};

class TemplateEngine : public ToolEngine {
 public:
  TemplateEngine(Tool tool, const Artifact& artifact, ExpandedTemplate commands)
      : ToolEngine(std::move(tool), artifact), commands_(std::move(commands)) {}

 private:
  bool takes_lists() const override { return commands_.takes_list; }

  Invocation invocation_for(int64_t inferences) const override {
    Invocation invocation{{commands_.run.begin() + 1, commands_.run.end()}};
    std::string list;
    for (int64_t sample = 0; sample < inferences; ++sample) {
      std::vector<std::string>& inputs = invocation.inputs.emplace_back();
      std::vector<std::string>& outputs = invocation.outputs.emplace_back();
      while (inputs.size() < inputs_.size())
        inputs.push_back(commands_.file_for(commands_.input, sample, inputs.size()));
      while (outputs.size() < outputs_.size())
        outputs.push_back(commands_.file_for(commands_.output, sample, outputs.size()));
      list += fmt::format("{}\n", fmt::join(inputs, " "));
      for (const Path output : outputs) {
        if (output.has_parent_path()) invocation.files.emplace_back(output.parent_path().string() + "/", "");
      }
    }
    if (commands_.takes_list) invocation.files.emplace_back(kListName, list);
    return invocation;
  }

  Result<Measurement> time(const Remaining& remaining) const override {
    constexpr int64_t kRunsForDuration = 20;
    const int64_t inferences = std::min(
        remaining.warmup_runs + std::max(remaining.runs, remaining.seconds > 0 ? kRunsForDuration : 1),
        max_inferences());
    const Invocation invocation = invocation_for(inferences);
    Measurement measured{EW_TRY(run_on_noise(invocation))};
    // A time counts only where there is a complete result, which need not leave the device.
    const runner::Gather last{0, outputs_, {invocation.outputs.back()}, 1, 1, {.output = -1}};
    EW_TRY(tool_.annotate(folder_->post(last)(), measured.run));
    measured.seconds = LatencyPattern(commands_.latency).numbers_in(measured.run.log);
    for (double& time : measured.seconds) time *= commands_.seconds_in_unit;
    if (measured.seconds.empty())
      return tool_.annotate(device_failure("no line of its output matches `latency`"), measured.run);
    if (std::ssize(measured.seconds) > inferences)
      return tool_.annotate(
          device_failure("`latency` matches more lines ({}) than there were inferences ({})",
                         measured.seconds.size(), inferences),
          measured.run);
    if (std::ssize(measured.seconds) == inferences)
      measured.seconds.erase(measured.seconds.begin(),
                             measured.seconds.begin() + std::min(remaining.warmup_runs, inferences - 1));
    return measured;
  }

  ExpandedTemplate commands_;
};

// Hashes the commands, and the contents of the files that they name in the project or send.
Result<std::string> host_fingerprint(const ExpandedTemplate& commands) {
  std::string text =
      fmt::format("{:?} {:?} {:?} {:?} {:?} {}", fmt::join(commands.build, " "), fmt::join(commands.run, " "),
                  commands.input, commands.output, commands.latency, commands.latency_unit);
  std::vector<Path> files = commands.send;
  for (const std::vector<std::string>* words : {&commands.build, &commands.run}) {
    for (const std::string& word : *words) {
      const std::string folder = commands.project;
      // A word may be a whole script for a shell.
      for (size_t at = word.find(folder); at != std::string::npos; at = word.find(folder, at + 1)) {
        for (const size_t end : {word.find_first_of(" \n'\";&|)", at + folder.size()), word.size()}) {
          if (const Path file = word.substr(at, end - at); is_file(file)) files.push_back(file);
        }
      }
    }
  }
  for (const Path& file : files) text += Hash::of(EW_TRY(FileBytes::open(file)).bytes()).name();
  return Hash::of(bytes_of(text)).name();
}

// Hashes the device's program, and its first argument, which may be a script.
Result<std::string> device_fingerprint(Device& device, const ExpandedTemplate& commands) {
  const char* script = R"sh(for f in "$(command -v "$1")" "$2"; do [ -f "$f" ] && md5sum < "$f"; done)sh";
  const std::vector<std::string>& run = commands.run;
  return EW_TRY(Tool{.path = "sh", .step_seconds = device.step_limit()}.try_on(
                    device, {"-c", script, "sh", run[0], run.size() > 1 ? run[1] : ""}))
      .log;
}

Result<void> check_file_pattern(const std::string& pattern, bool takes_list) {
  const Path name = EW_TRY(expand(pattern, {{"sample", "0"}, {"index", "0"}}));
  if (name.is_absolute() || !name.has_filename() || std::ranges::count(name, "..") > 0)
    return invalid("'{}' is not a file inside the command's folder", pattern);
  if (takes_list && pattern.find("{sample}") == std::string::npos)
    return invalid("with {{list}}, it needs {{sample}}");
  return {};
}

Result<ExpandedTemplate> expand_template(CommandTemplate given) {
  ExpandedTemplate commands{std::move(given)};
  if (commands.run.empty()) return invalid("run: it is missing");
  if (commands.extension.empty()) commands.extension = commands.build.empty() ? ".onnx" : ".bin";
  if (!commands.extension.starts_with('.')) commands.extension.insert(0, ".");
  if (commands.extension.find('/') != std::string::npos) return invalid("extension: it cannot have a slash");
  commands.artifact = "artifact" + commands.extension;
  commands.takes_list = std::ranges::any_of(
      commands.run, [](const std::string& word) { return word.find("{list}") != std::string::npos; });
  const Placeholders common = {{"artifact", commands.artifact}, {"project", commands.project}};
  Placeholders for_build = common, for_run = common;
  for_build["model"] = kOnnxName;
  for_run["list"] = kListName;
  commands.build = EW_TRY(expand(commands.build, for_build).within("build"));
  commands.run = EW_TRY(expand(commands.run, for_run).within("run"));
  EW_TRY(check_file_pattern(commands.input, commands.takes_list).within("input"));
  EW_TRY(check_file_pattern(commands.output, commands.takes_list).within("output"));
  if (commands.input == commands.output) return invalid("output: it must differ from `input`");
  if (!commands.latency.empty() && !LatencyPattern(commands.latency).has_one_group())
    return invalid("latency: '{}' is not a regular expression with one group", commands.latency)
        .hint("write it as 'took ([0-9.]+) ms'");
  const std::map<std::string, double> units = {{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}};
  if (!units.contains(commands.latency_unit)) return invalid("latency-unit: expected s, ms, us or ns");
  commands.seconds_in_unit = units.at(commands.latency_unit);
  return commands;
}

class TemplateBackend : public Backend {
 public:
  explicit TemplateBackend(ExpandedTemplate commands)
      : Backend({commands.name, commands.extension}), commands_(std::move(commands)) {}

  std::string quant_target(const BackendOptionValues& /*flags*/) const override {
    return commands_.quant_target;
  }

  Result<void> probe(Target& target, const EngineRequest& /*request*/) const override {
    target.tool = "a runner of the project";
    target.fingerprint = EW_TRY(host_fingerprint(commands_));
    target.fingerprint += Hash::of(bytes_of(EW_TRY(device_fingerprint(*target.device, commands_)))).name();
    if (commands_.latency.empty()) target.why_not_timed = fmt::format("runner '{}' has no `latency`", name);
    target.use_runtime_default_threads();
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& request) const override {
    EW_TRY(artifact.check_outputs_fixed());
    for (const auto& [pattern, ports] :
         {std::pair(&commands_.input, &artifact.inputs), {&commands_.output, &artifact.outputs}}) {
      if (ports->size() > 1 && pattern->find("{index}") == std::string::npos)
        return invalid("runner '{}': '{}' needs {{index}} for a model with {} such tensors", commands_.name,
                       *pattern, ports->size());
    }
    if (commands_.build.empty()) return artifact;
    const CompilerJob job{{{kOnnxName, artifact.file}},
                          {commands_.build.begin() + 1, commands_.build.end()},
                          commands_.artifact};
    EW_TRY(run_compiler(tool_for(target, commands_.build[0], "build"), job, *EW_TRY(open_local_device()),
                        Access::kShared, request.log, artifact));
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       const DeviceSession& session) const override {
    return ToolEngine::load(
        std::make_unique<TemplateEngine>(tool_for(target, commands_.run[0], "run"), artifact, commands_),
        session.link, commands_.artifact, artifact.file, commands_.send);
  }

 private:
  Tool tool_for(const Target& target, const std::string& program, std::string_view key) const {
    return {.path = program,
            .hint = fmt::format("check `{}` of runner '{}'", key, commands_.name),
            .step_seconds = target.device->step_limit(),
            .label = fmt::format("`{}` of {}", key, commands_.name)};
  }

  ExpandedTemplate commands_;
};

}  // namespace

Result<std::shared_ptr<const Backend>> backend_from(CommandTemplate commands) {
  return std::shared_ptr<const Backend>(
      std::make_shared<TemplateBackend>(EW_TRY(expand_template(std::move(commands)))));
}

}  // namespace edgewise
