#include "targets/backends/common/tool.h"

#include <fmt/format.h>
#include <cstring>

#include "base/text.h"
#include "host/text_file.h"
#include "runner/worker.h"

namespace edgewise {
namespace {

// The first line that is marked as an error, or else the last line.
std::string error_line(const Tool& tool, std::string_view log) {
  constexpr size_t kMaxLength = 300;
  std::string_view chosen;
  for (const std::string_view line : split_lines(log)) {
    if (!trim_blanks(line).empty()) chosen = trim_blanks(line);
    const auto is_in_line = [&](std::string_view marker) {
      return line.find(marker) != std::string_view::npos;
    };
    if (std::ranges::any_of(tool.error_markers, is_in_line)) break;
  }
  return chosen.empty() ? "" : fmt::format(": {}", chosen.substr(0, kMaxLength));
}

runner::Execute execution_of(const Tool& tool, std::vector<std::string> arguments, double added_seconds = 0) {
  arguments.insert(arguments.begin(), tool.path);
  return {0, {std::move(arguments), tool.search_paths, tool.step_seconds + added_seconds}};
}

}  // namespace

Result<void> Tool::check(const runner::Executed& run) const {
  using Ending = runner::Executed::Ending;
  if (run.ending == Ending::kNeverStarted)
    return device_failure("cannot start {}: {}", path, std::strerror(run.status)).hint("{}", hint);
  if (run.ending == Ending::kTimedOut)
    return device_failure("{} had not finished after {:.0f} s", name(), run.seconds)
        .hint("if the device is just slow, raise --step-limit")
        .with_log(run.log);
  if (run.status != 0)
    return device_failure("{} {}{}", name(), runner::describe_wait_status(run.status),
                          error_line(*this, run.log))
        .with_log(run.log);
  if (run.log.find(success_marker) == std::string::npos)
    return device_failure("{} exited with status 0 but did not print '{}'{}", name(), success_marker,
                          error_line(*this, run.log))
        .with_log(run.log);
  return {};
}

Awaited<runner::Executed> Tool::run(const EngineHandle& folder, const std::vector<std::string>& arguments,
                                    double added_seconds) const {
  return [reply = folder.post(execution_of(*this, arguments, added_seconds)),
          tool = *this]() -> Result<runner::Executed> {
    runner::Executed run = EW_TRY(reply());
    EW_TRY(tool.check(run));
    return run;
  };
}

Result<runner::Executed> Tool::try_on(Device& device, const std::vector<std::string>& arguments) const {
  return device.with_session(Access::kNone, [&](const DeviceSession& session) -> Result<runner::Executed> {
    return EW_TRY(EngineHandle::with_folder(session.link))->post(execution_of(*this, arguments))();
  });
}

Result<runner::Executed> run_compiler(const Tool& compiler, const CompilerJob& job, Device& device,
                                      Access access, const Notice& log, Artifact& artifact) {
  constexpr double kExtraSteps = 5;  // compiling takes much longer than an inference
  log(fmt::format("running {} {}", compiler.path, fmt::join(job.arguments, " ")));
  return device.with_session(access, [&](const DeviceSession& session) -> Result<runner::Executed> {
    const std::unique_ptr<EngineHandle> folder = EW_TRY(EngineHandle::with_folder(session.link));
    for (const auto& [name, file] : job.sources) EW_TRY(folder->put(name, file));
    runner::Executed run =
        EW_TRY(compiler.run(*folder, job.arguments, kExtraSteps * compiler.step_seconds)());
    artifact.file = FileBytes::copy_of(bytes_of(EW_TRY(compiler.annotate(folder->fetch(job.output)(), run))));
    artifact.build_seconds = run.seconds;
    if (!run.log.empty()) log(run.log);
    return run;
  });
}

std::optional<double> number_after(std::string_view label, std::string_view log) {
  const size_t at = log.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  log.remove_prefix(at + label.size());
  const std::optional<double> number = parse_number<double>(log.substr(0, log.find_first_of(" ,}\r\n")));
  return number && *number >= 0 && *number < 1e18 ? number : std::nullopt;
}

}  // namespace edgewise
