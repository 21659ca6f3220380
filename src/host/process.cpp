#include "host/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/environment.h"
#include "base/text.h"
#include "host/text_file.h"
#include "runner/worker.h"

namespace edgewise {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

void inherit_other_variables(std::vector<std::string>& variables) {
  const std::vector<std::string> chosen = variables;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view variable = *entry, name = variable.substr(0, variable.find('=') + 1);
    if (std::ranges::none_of(chosen, [&](const std::string& other) { return other.starts_with(name); }))
      variables.emplace_back(variable);
  }
}

}  // namespace

Launch Launch::with(const std::vector<std::string>& arguments) const {
  Launch longer = *this;
  longer.argv.insert(longer.argv.end(), arguments.begin(), arguments.end());
  return longer;
}

Result<std::unique_ptr<Process>> Process::start(Launch launch) {
  std::signal(SIGPIPE, SIG_IGN);  // writing to a process that has died must be an error, and not our own end
  Pipe in = EW_TRY(Pipe::open());
  Pipe out = EW_TRY(Pipe::open());
  Pipe errors = EW_TRY(Pipe::open());
  // Uploads and large outputs then wake each end less often.
  for (const Pipe* pipe : {&in, &out}) fcntl(pipe->writer.get(), F_SETPIPE_SZ, 1 << 20);
  inherit_other_variables(launch.variables);

  auto process = std::make_unique<Process>();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
  const Pipe& for_stderr = launch.errors == Launch::Stderr::kToStdout ? out : errors;
  if (launch.errors != Launch::Stderr::kInherited)
    posix_spawn_file_actions_adddup2(&actions, for_stderr.writer.get(), STDERR_FILENO);
  pid_t id = 0;
  const int failure = posix_spawnp(&id, launch.argv[0].c_str(), &actions, nullptr,
                                   pointers_to(launch.argv).data(), pointers_to(launch.variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return device_failure("cannot start {}: {}", launch.argv[0], std::strerror(failure));
  process->id_ = id;
  process->input = std::move(in.writer);
  process->output = std::move(out.reader);
  process->errors_ = std::move(errors.reader);
  for (const Descriptor* end : {&process->input, &process->output, &process->errors_}) end->never_block();
  return process;
}

void Process::wait_for(std::vector<pollfd> events, double seconds) {
  if (errors_.is_open()) events.push_back({.fd = errors_.get(), .events = POLLIN});
  runner::wait_for(std::move(events), seconds);
  read_errors();
}

bool Process::read_output(std::string& text, double seconds) {
  wait_for({{.fd = output.get(), .events = POLLIN}}, seconds);
  return read_available(output, text);
}

void Process::read_errors() {
  constexpr size_t kMaxBytes = 4096;
  if (errors_.is_open() && !read_available(errors_, error_text_)) errors_ = Descriptor();
  if (error_text_.size() > kMaxBytes) error_text_.erase(0, error_text_.size() - kMaxBytes);
}

std::string Process::stderr_tail() const {
  constexpr size_t kMaxLength = 300;
  std::string tail;
  const std::vector<std::string_view> lines = split_lines(error_text_);
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const std::string_view text = trim_blanks(*line);
    if (!tail.empty() && tail.size() + text.size() > kMaxLength) break;
    if (!text.empty())
      tail = fmt::format("{}{}{}", text.substr(0, kMaxLength), tail.empty() ? "" : " ", tail);
  }
  return tail;
}

std::optional<int> Process::stop(double grace_seconds) {
  const pid_t id = std::exchange(id_, 0);
  if (id == 0) return std::nullopt;
  input = Descriptor();  // a runner takes this as the order to exit
  output = Descriptor();
  for (const Stopwatch watch; watch.seconds() < grace_seconds;) {
    int status = 0;
    const pid_t ended = waitpid(id, &status, WNOHANG);
    read_errors();
    if (ended != 0) return ended == id ? std::optional(status) : std::nullopt;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  kill(id, SIGKILL);
  waitpid(id, nullptr, 0);
  return std::nullopt;
}

bool read_available(const Descriptor& stream, std::string& text) {
  char block[1 << 16];
  const ssize_t count = read(stream.get(), block, sizeof block);
  if (count > 0) text.append(block, count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

Result<std::string> output_of(const Launch& launch, double max_seconds) {
  constexpr size_t kMaxOutput = 1 << 20;
  const std::unique_ptr<Process> process = EW_TRY(Process::start(launch));
  process->input = Descriptor();
  std::string text;
  for (const Stopwatch watch; process->read_output(text, max_seconds - watch.seconds());) {
    if (text.size() > kMaxOutput) return device_failure("{} prints without end", launch.argv[0]);
    if (watch.seconds() > max_seconds) {
      process->stop(0);
      return device_failure("{} gave no answer in {:g} s", launch.argv[0], max_seconds);
    }
  }
  const int status = process->stop().value_or(0);
  if (status == 0) return text;
  const std::string tail = process->stderr_tail();
  return device_failure("{} {}{}{}", launch.argv[0], runner::describe_wait_status(status),
                        tail.empty() ? "" : ": ", tail);
}

std::optional<Path> find_on_path(std::string_view program) {
  const char* path = environment_value("PATH");
  std::error_code ignored;
  for (const Path folder : split(program.find('/') != std::string_view::npos ? "." : path ? path : "", ':')) {
    if (access((folder / program).c_str(), X_OK) == 0)
      return std::filesystem::absolute(folder / program, ignored);
  }
  return std::nullopt;
}

}  // namespace edgewise
