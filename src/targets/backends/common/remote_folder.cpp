#include "targets/backends/common/remote_folder.h"

#include <fmt/format.h>

#include <cstring>

#include "base/text.h"
#include "host/text_file.h"
#include "runner/worker.h"

namespace edgewise {
namespace {

// The first line that is marked as an error, or else the last.
std::string complaint_in(std::string_view log) {
  constexpr size_t kLongest = 300;
  std::string_view chosen;
  for (const std::string_view line : split_lines(log)) {
    if (!trim_blanks(line).empty()) chosen = trim_blanks(line);
    const auto has = [&](std::string_view mark) { return line.find(mark) != std::string_view::npos; };
    if (has("[E] ") || has("ERROR") || has("Error 0x") || has("libnvdla<1>")) break;
  }
  return chosen.empty() ? "" : fmt::format(": {}", chosen.substr(0, kLongest));
}

}  // namespace

Tool Tool::for_building() const {
  constexpr double kStepsInABuild = 6;
  Tool patient = *this;
  patient.step_seconds *= kStepsInABuild;
  return patient;
}

runner::Command Tool::command(const std::vector<std::string>& arguments, double added_seconds) const {
  runner::Command whole{arguments, search_paths, step_seconds + added_seconds};
  whole.words.insert(whole.words.begin(), path);
  return whole;
}

Result<void> Tool::check(const runner::Executed& run) const {
  using Ending = runner::Executed::Ending;
  if (run.ending == Ending::kNeverStarted)
    return device_failure("cannot start {}: {}", path, std::strerror(run.status)).hint("{}", remedy);
  if (run.ending == Ending::kTimedOut)
    return device_failure("{} had not finished after {:.0f} s", name(), run.seconds)
        .hint("if the device is just slow, raise --step-limit")
        .with_log(run.log);
  if (run.status != 0)
    return device_failure("{} {}{}", name(), runner::describe_ending(run.status), complaint_in(run.log))
        .with_log(run.log);
  if (run.log.find(last_word) == std::string::npos)
    return device_failure("{} exited with status 0 but did not print '{}'{}", name(), last_word,
                          complaint_in(run.log))
        .with_log(run.log);
  return {};
}

Result<std::unique_ptr<RemoteFolder>> RemoteFolder::open(Connection& link) {
  auto bench = std::make_unique<RemoteFolder>(link);
  EW_TRY(bench->post(runner::Open{})());
  return bench;
}

Result<void> RemoteFolder::put(const std::string& name, std::span<const std::byte> bytes,
                               Blob::Kind kind) const {
  const Blob blob(kind, bytes);
  EW_TRY(link().store(blob));
  EW_TRY(post(runner::Put{0, name, blob.key})());
  return {};
}

Awaited<runner::Executed> RemoteFolder::run(const Tool& tool, const std::vector<std::string>& arguments,
                                            double added_seconds) const {
  return [reply = post(runner::Execute{0, tool.command(arguments, added_seconds)}),
          tool]() -> Result<runner::Executed> {
    runner::Executed run = EW_TRY(reply());
    EW_TRY(tool.check(run));
    return run;
  };
}

Awaited<std::string> RemoteFolder::fetch(const std::string& name, int64_t most_bytes) const {
  return [reply = post(runner::Fetch{0, name, most_bytes}, most_bytes)]() -> Result<std::string> {
    return EW_TRY(reply()).bytes;
  };
}

Result<runner::Executed> try_tool(Device& device, const Tool& tool,
                                  const std::vector<std::string>& arguments) {
  return device.with_session(Access::kNone, [&](const DeviceSession& session) -> Result<runner::Executed> {
    const std::unique_ptr<RemoteFolder> bench = EW_TRY(RemoteFolder::open(session.link));
    return bench->post(runner::Execute{0, tool.command(arguments)})();
  });
}

Result<Product> compile_with(const Tool& compiler, const Compilation& job, Device& device, Access access,
                             const Notice& log) {
  log(fmt::format("running {} {}", compiler.path, fmt::join(job.arguments, " ")));
  return device.with_session(access, [&](const DeviceSession& session) -> Result<Product> {
    const std::unique_ptr<RemoteFolder> bench = EW_TRY(RemoteFolder::open(session.link));
    for (const auto& [name, file] : job.sources) EW_TRY(bench->put(name, file.bytes()));
    const runner::Executed run = EW_TRY(bench->run(compiler.for_building(), job.arguments)());
    const std::string bytes = EW_TRY(compiler.blame(bench->fetch(job.product)(), run));
    if (!run.log.empty()) log(run.log);
    return Product{FileBytes::copy_of(bytes_of(bytes)), run};
  });
}

}  // namespace edgewise
