// edgewise-runner: the process on the device. It takes requests on stdin and replies on stdout.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "runner/server.h"

namespace {

// However the host goes, and whatever the runner is busy with, the runner must go too.
void exit_when_nobody_listens() {
  pollfd replies{.fd = STDOUT_FILENO, .events = 0};  // a hang-up is reported without being asked for
  while (poll(&replies, 1, -1) < 0) continue;
  _exit(0);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  using namespace edgewise;
  if (argc > 1 || isatty(STDIN_FILENO)) {
    std::fputs("edgewise-runner " EDGEWISE_VERSION " is started by edgewise, and takes no arguments\n",
               stderr);
    return static_cast<int>(ErrorKind::kInvalid);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::thread(exit_when_nobody_listens).detach();
  runner::serve({Descriptor(dup(STDIN_FILENO)), Descriptor(dup(STDOUT_FILENO))});
  return 0;
}
