// Runs vendors' programs on a device. A run has succeeded only if it exited with 0, printed its success
// marker, and left its result in a folder that was empty. Any other outcome is an error that carries its log.
#pragma once

#include "targets/backends/common/engine_handle.h"

namespace edgewise {

struct Tool {
  std::string path;  // on the device
  std::string hint;  // for when the program is missing
  double step_seconds = 0;
  std::string success_marker;       // what it prints on success, if anything
  runner::NamedTexts search_paths;  // see runner::Command
  std::string label;                // for errors, where the program's own name would say little
  std::vector<std::string_view> error_markers = {"[E] ", "ERROR"};  // in the lines that report a failure

  std::string name() const { return label.empty() ? Path(path).filename().string() : label; }

  // Runs it in an engine's folder. The result need not be awaited while the engine lives.
  Awaited<runner::Executed> run(const EngineHandle& folder, const std::vector<std::string>& arguments,
                                double added_seconds = 0) const;
  // For a probe: the program may be missing or fail, and check() then gives the error.
  Result<runner::Executed> try_on(Device& device, const std::vector<std::string>& arguments) const;
  Result<void> check(const runner::Executed& run) const;

  // Adds the program's name and the run's log to an error in the run's results.
  Error annotate(const Error& error, const runner::Executed& run) const {
    return error.within("{}", name()).with_log(run.log);
  }
  template <class T>
  Result<T> annotate(Result<T> result, const runner::Executed& run) const {
    return result.ok() ? std::move(result) : annotate(result.error(), run);
  }
  // Parses a file that the run left in the folder.
  template <class Parse>
  std::invoke_result_t<Parse, std::string> read(const Awaited<std::string>& file, const runner::Executed& run,
                                                Parse parse) const {
    return annotate(parse(EW_TRY(annotate(file(), run))), run);
  }
};

struct CompilerJob {
  std::vector<std::pair<std::string, FileBytes>> sources;  // by name
  std::vector<std::string> arguments;
  std::string output;  // the file that the compiler must leave
};

// Sets the artifact's file and build time.
Result<runner::Executed> run_compiler(const Tool& compiler, const CompilerJob& job, Device& device,
                                      Access access, const Notice& log, Artifact& artifact);

// The number after the first `label` in a log.
std::optional<double> number_after(std::string_view label, std::string_view log);

}  // namespace edgewise
