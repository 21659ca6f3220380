#include "devices/runner_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

namespace edgewise {
namespace {

struct Pipe {
  Descriptor reader, writer;
};

Result<Pipe> open_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return device_failure("cannot make a pipe: {}", std::strerror(errno));
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

Result<std::unique_ptr<RunnerProcess>> RunnerProcess::start(std::vector<std::string> command) {
  std::signal(SIGPIPE, SIG_IGN);  // writing to a runner that has died must be an error, and not our own end
  Pipe requests = EW_TRY(open_pipe());
  Pipe replies = EW_TRY(open_pipe());
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, requests.reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, replies.writer.get(), STDOUT_FILENO);
  pid_t process = 0;
  const int failure = posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return device_failure("cannot start {}: {}", command[0], std::strerror(failure));
  return std::make_unique<RunnerProcess>(
      process, runner::Channel(std::move(replies.reader), std::move(requests.writer)));
}

std::optional<int> RunnerProcess::stop() {
  if (!channel_) return std::nullopt;
  channel_.reset();  // a runner takes this as the order to exit
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (std::chrono::steady_clock::now() < deadline) {
    int status = 0;
    const pid_t ended = waitpid(process_, &status, WNOHANG);
    if (ended == process_) return status;
    if (ended < 0) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  return std::nullopt;
}

Error RunnerProcess::explain(const Error& link_error) {
  const int status = stop().value_or(0);
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    return device_failure("the runner was ended by signal {} ({})", signal, strsignal(signal))
        .hint("{}",
              signal == SIGKILL ? "the device may be out of memory" : "if this repeats, please report it");
  }
  if (WEXITSTATUS(status) != 0)
    return device_failure("the runner exited with status {}", WEXITSTATUS(status));
  return link_error.within("the runner");
}

}  // namespace edgewise
