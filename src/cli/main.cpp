#include <csignal>
#include <cstdio>
#include <new>

#include "base/environment.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "host/text_file.h"
#include "targets/devices/cluster.h"
#include "targets/devices/host_load.h"
#include "targets/devices/ssh.h"

namespace edgewise::cli {
namespace {

Result<Outcome> dispatch(int argc, char** argv) {
  if (argc == 3 && argv[1] == kRelayWord) {
    EW_TRY(relay_runner(argv[2]));
    return Outcome::kDone;
  }
  const Invocation invocation = EW_TRY(parse_arguments(argc, argv));

  Console console(invocation.json);
  const HostBusyLock busy(console.notice(), invocation.command && invocation.command->loads_host);
  if (invocation.command) return invocation.action(console, invocation.flags);
  return invocation.help.empty() ? console.print(Version{}) : console.write(invocation.help);
}

// The Python package names a file for the error, which it raises, while progress still goes to stderr.
std::string take_error_file() {
  const char* given = environment_value("EDGEWISE_ERROR_FILE");
  std::string file = given ? given : "";
  unsetenv("EDGEWISE_ERROR_FILE");
  return file;
}

int fail(const Error& error, const std::string& file) {
  if (file.empty() || !write_file(file, as_json(error)).ok())
    std::fprintf(stderr, "error: %s\n", error.describe().c_str());
  constexpr ptrdiff_t kMaxLines = 20;
  const std::vector<std::string_view> lines = split_lines(trim_blanks(error.log()));
  for (const std::string_view line : std::span(lines).last(std::min(std::ssize(lines), kMaxLines))) {
    if (!line.empty()) std::fprintf(stderr, "  | %s\n", printable(line.substr(0, 1000)).c_str());
  }
  return static_cast<int>(error.kind());
}

}  // namespace
}  // namespace edgewise::cli

int main(int argc, char** argv) {
  using namespace edgewise;
  if (const std::optional<int> status = answer_ssh_prompt(argc == 2 ? argv[1] : nullptr)) return *status;
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then a write error, which is cleaned up after
  const std::string error_file = cli::take_error_file();
  try {
    const Result<cli::Outcome> outcome = cli::dispatch(argc, argv);
    return outcome.ok() ? static_cast<int>(*outcome) : cli::fail(outcome.error(), error_file);
  } catch (const std::bad_alloc&) {
    return cli::fail(
        device_failure("this machine ran out of memory").hint("use a smaller model, shape or batch"),
        error_file);
  } catch (const std::exception& exception) {
    return cli::fail(device_failure("the system refused: {}", exception.what()), error_file);
  }
}
