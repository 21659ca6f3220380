// edgewise-runner: the process on the device. It takes requests on stdin and replies on stdout.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "runner/supervisor.h"

namespace {

// A stored runner has the name of its hash. This lets a board's shell ask whether it runs there and is whole.
bool is_whole(const char* path) {
  using edgewise::Hash;
  const std::optional<Hash> key = Hash::of_file(edgewise::Descriptor(open(path, O_RDONLY | O_CLOEXEC)));
  return key && std::string_view(path).find(key->name()) != std::string_view::npos;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace edgewise;
  if (argc == 3 && std::string_view(argv[1]) == "--check") return is_whole(argv[2]) ? 0 : 1;
  if (argc > 1 || isatty(STDIN_FILENO)) {
    std::fputs("edgewise-runner " EDGEWISE_VERSION " is started by edgewise\n", stderr);
    return static_cast<int>(ErrorKind::kInvalid);
  }
  umask(S_IRWXG | S_IRWXO);  // for vendors' tools too, and after a --launcher that sets its own
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then a write error
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, an engine's status would be lost
  runner::serve({Descriptor(STDIN_FILENO), Descriptor(STDOUT_FILENO)});
  return 0;
}
