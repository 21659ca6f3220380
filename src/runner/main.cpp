// edgewise-runner: the process on the device. It takes requests on stdin and replies on stdout.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "runner/supervisor.h"

namespace {

// A stored runner is named by its hash. `--check` lets the device's shell test that it runs and is intact.
bool is_intact(const char* path) {
  using edgewise::Hash;
  const std::optional<Hash> key = Hash::of_file(edgewise::Descriptor(open(path, O_RDONLY | O_CLOEXEC)));
  return key && std::string_view(path).find(key->name()) != std::string_view::npos;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace edgewise;
  if (argc == 3 && std::string_view(argv[1]) == "--check") return is_intact(argv[2]) ? 0 : 1;
  if (argc > 1 || isatty(STDIN_FILENO)) {
    std::fputs("edgewise-runner " EDGEWISE_VERSION " is started by edgewise\n", stderr);
    return static_cast<int>(ErrorKind::kInvalid);
  }
  umask(S_IRWXG | S_IRWXO);  // also for vendors' tools, and after a --launcher that sets a umask
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then a write error
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, an engine's status would be lost
  runner::serve({Descriptor(STDIN_FILENO), Descriptor(STDOUT_FILENO)});
  return 0;
}
