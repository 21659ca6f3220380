// Runs vendors' programs on a device. One has succeeded only where it ended by itself with 0, said what it
// says on success, and left its result in a folder that was empty. Any other outcome is an error with its
// log.
#pragma once

#include "targets/backends/common/engine_handle.h"

namespace edgewise {

struct Tool {
  std::string path;    // as the device takes it
  std::string remedy;  // for where it is not there
  double step_seconds = 0;
  std::string last_word;            // that it prints on success, if any
  runner::NamedTexts search_paths;  // see runner::Command
  std::string label;                // for errors, where the program's own name would say little

  std::string name() const { return label.empty() ? Path(path).filename().string() : label; }
  // A compiler may take a good deal longer than an inference.
  Tool for_building() const;

  runner::Command command(const std::vector<std::string>& arguments, double added_seconds = 0) const;
  Result<void> check(const runner::Executed& run) const;
  // For what is wrong with a run's results.
  Error blame(const Error& error, const runner::Executed& run) const {
    return error.within("{}", name()).with_log(run.log);
  }
  template <class T>
  Result<T> blame(Result<T> result, const runner::Executed& run) const {
    return result.ok() ? std::move(result) : blame(result.error(), run);
  }
};

// An engine with a folder: see runner/tool_messages.h.
class RemoteFolder : public EngineHandle {
 public:
  using EngineHandle::EngineHandle;
  static Result<std::unique_ptr<RemoteFolder>> open(Connection& link);

  Result<void> put(const std::string& name, std::span<const std::byte> bytes,
                   Blob::Kind kind = Blob::Kind::kModel) const;
  // These two need not be awaited while the workbench lives.
  Awaited<runner::Executed> run(const Tool& tool, const std::vector<std::string>& arguments,
                                double added_seconds = 0) const;
  Awaited<std::string> fetch(const std::string& name, int64_t most_bytes = runner::kMaxFetchedBytes) const;
};

// How a tool ended that may not be there, and need not succeed.
Result<runner::Executed> try_tool(Device& device, const Tool& tool,
                                  const std::vector<std::string>& arguments);

struct Compilation {
  std::vector<std::pair<std::string, FileBytes>> sources;  // by name
  std::vector<std::string> arguments;
  std::string product;  // the file that it must leave
};
struct Product {
  FileBytes file;
  runner::Executed run;
};
Result<Product> compile_with(const Tool& compiler, const Compilation& job, Device& device, Access access,
                             const Notice& log);

}  // namespace edgewise
