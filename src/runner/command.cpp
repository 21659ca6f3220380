#include "runner/command.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/environment.h"
#include "runner/channel.h"
#include "runner/machine.h"

namespace edgewise::runner {
namespace {

// A tool's output. A long log keeps its start, with the tool's version, and its end, with the result.
class OutputLog {
 public:
  // Reads what has arrived, up to a limit. False if nothing had.
  bool read_from(Descriptor& stream) {
    char block[1 << 16];
    const ssize_t count = stream.is_open() ? read(stream.get(), block, sizeof block) : -1;
    if (count == 0) stream = Descriptor();
    if (count > 0) text_.append(block, count);
    if (text_.size() > kStart + 2 * kEnd) text_.replace(kStart, text_.size() - kStart - kEnd, "\n[...]\n");
    return count > 0;
  }

  std::string take() { return std::move(text_); }

 private:
  static constexpr size_t kStart = 16 << 10, kEnd = 512 << 10;
  std::string text_;
};

// A process group whose leader only waits to kill the group once `life_` closes. The kernel closes that pipe
// even if this process is killed.
class ProcessGroup {
 public:
  explicit ProcessGroup(Pipe pipe) : life_(std::move(pipe.writer)), leader_(fork()) {
    if (leader_ > 0) setpgid(leader_, leader_);
    if (leader_ != 0) return;
    setpgid(0, 0);
    close_all_but({pipe.reader.get()});
    for (char ignored = 0; read(pipe.reader.get(), &ignored, 1) != 0 && errno == EINTR;) continue;
    kill(0, SIGKILL);
    _exit(0);
  }
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() {
    end();
    while (leader_ > 0 && waitpid(leader_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  // Negative if the leader could not be started.
  pid_t id() const { return leader_; }
  void end() const {
    if (leader_ > 0) kill(-leader_, SIGKILL);
  }

 private:
  Descriptor life_;
  pid_t leader_;
};

[[noreturn]] void exec_tool(const Command& command, pid_t group, const Descriptor& input,
                            const Descriptor& output, const Descriptor& failure) {
  setpgid(0, group);
  dup2(input.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, failure.get()});
  for (const int ignored : {SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_DFL);
  for (const auto& [name, first] : command.search_paths) {
    const char* rest = environment_value(name.c_str());
    setenv(name.c_str(), from_home(rest ? first + rest : first.substr(0, first.size() - 1)).c_str(), 1);
  }
  const int cause = replace_process(command.words);
  (void)failure.write_all(std::as_bytes(std::span(&cause, 1)));
  _exit(1);
}

}  // namespace

std::string from_home(const std::string& path) {
  const char* home = environment_value("HOME");
  return home && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

int replace_process(std::vector<std::string> words) {
  words[0] = from_home(words[0]);
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  execvp(pointers[0], pointers.data());
  return errno;
}

Result<Executed> execute(const Command& command, const Heartbeat& heartbeat) {
  const ProcessGroup group(EW_TRY(Pipe::open()));
  const Descriptor nothing = EW_TRY(Pipe::open()).reader;  // a device may lack /dev/null
  Pipe output = EW_TRY(Pipe::open());
  Pipe failure = EW_TRY(Pipe::open());
  Executed executed{.before = read_sensors(allowed_cores())};
  const Stopwatch watch;
  const pid_t tool = group.id() < 0 ? -1 : fork();
  if (tool < 0) return device_failure("the device cannot start a process: {}", std::strerror(errno));
  if (tool == 0) exec_tool(command, group.id(), nothing, output.writer, failure.writer);
  output.writer = Descriptor();
  failure.writer = Descriptor();
  output.reader.never_block();
  int cause = 0;
  if (failure.reader.read_all(std::as_writable_bytes(std::span(&cause, 1))))
    executed.ending = Executed::Ending::kNeverStarted;

  OutputLog log;
  rusage usage{};
  for (; wait4(tool, &executed.status, WNOHANG, &usage) == 0; heartbeat()) {
    if (watch.seconds() > command.max_seconds) {
      executed.ending = Executed::Ending::kTimedOut;
      kill(tool, SIGKILL);  // the tool may have left the group
    }
    // The tool's output usually closes as the tool exits.
    const double timeout = output.reader.is_open() ? 0.05 : std::min(0.001 + watch.seconds() / 100, 0.05);
    if (!log.read_from(output.reader)) wait_for({{.fd = output.reader.get(), .events = POLLIN}}, timeout);
  }
  executed.seconds = watch.seconds();
  executed.after = read_sensors(allowed_cores());
  group.end();
  for (int blocks = 0; blocks < 32 && log.read_from(output.reader); ++blocks) continue;
  executed.log = log.take();
  executed.peak_rss_bytes = int64_t{usage.ru_maxrss} * 1024;
  if (executed.ending == Executed::Ending::kNeverStarted) executed.status = cause;
  return executed;
}

}  // namespace edgewise::runner
