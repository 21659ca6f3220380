#include "host/python.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/environment.h"

namespace edgewise {
namespace {

std::string read_tail(const Descriptor& pipe) {
  constexpr size_t kKept = 8192;
  std::string tail;
  char block[4096];
  for (ssize_t count = 0; (count = read(pipe.get(), block, sizeof block)) != 0;) {
    if (count < 0 && errno != EINTR) break;
    tail.append(block, std::max<ssize_t>(count, 0));
    if (tail.size() > kKept) tail.erase(0, tail.size() - kKept);
  }
  return tail;
}

}  // namespace

std::vector<std::string> python_command(const std::vector<std::string>& arguments) {
  const char* chosen = environment_value("EDGEWISE_PYTHON");
  std::vector<std::string> words = {chosen ? chosen : "python3"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

bool PythonEnding::lacks(std::string_view package) const {
  return status != 0 && tail.find(fmt::format("No module named '{}'", package)) != std::string::npos;
}

std::string PythonEnding::last_words() const {
  constexpr size_t kLongest = 400;
  if (WIFSIGNALED(status)) return fmt::format("it was ended by signal {}", WTERMSIG(status));
  std::string line = tail.substr(0, tail.find_last_not_of(" \r\n") + 1);
  line.erase(0, line.rfind('\n') + 1);
  return line.empty() ? fmt::format("it exited with status {}", WEXITSTATUS(status))
                      : line.substr(0, kLongest);
}

Result<std::optional<PythonEnding>> run_python(const std::vector<std::string>& arguments) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return device_failure("cannot make a pipe: {}", std::strerror(errno));
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  std::string safe_path(kSafePythonPath);
  std::vector<std::string> words = python_command(arguments);
  std::vector<char*> pointers, variables = {safe_path.data()};
  for (std::string& word : words) pointers.push_back(word.data());
  for (char** variable = environ; *variable; ++variable) variables.push_back(*variable);
  pointers.push_back(nullptr);
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  pid_t process = 0;
  const int failure =
      posix_spawnp(&process, pointers[0], &actions, nullptr, pointers.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure == ENOENT) return std::optional<PythonEnding>();
  if (failure != 0) return device_failure("cannot start {}: {}", words[0], std::strerror(failure));
  writer = Descriptor();
  PythonEnding ended{.tail = read_tail(reader)};
  while (waitpid(process, &ended.status, 0) < 0 && errno == EINTR) continue;
  return std::optional(ended);
}

Result<void> PythonExtra::check() const {
  const std::string finds = fmt::format(
      "from importlib.util import find_spec as f; assert f('edgewise'); exit(0 if f('{}') else 2)", needs);
  const std::optional<PythonEnding> ended = EW_TRY(run_python({"-c", finds}));
  if (ended && ended->status == 0) return {};
  if (ended && ended->status == 2 << 8)
    return device_failure("{} needs {}", purpose, needs)
        .hint("{} -m pip install {}", python_command({})[0], needs);
  return device_failure("{} needs edgewise's Python package and {}, in {}", purpose, needs,
                        python_command({})[0])
      .hint(
          "run `pip install '.[{}]'` in edgewise's source folder, or set EDGEWISE_PYTHON to a Python that "
          "has them",
          name);
}

Result<void> PythonExtra::run(const std::string& module, std::vector<std::string> arguments) const {
  EW_TRY(check());
  arguments.insert(arguments.begin(), {"-m", module});
  const PythonEnding ended = EW_TRY(run_python(arguments)).value_or(PythonEnding{127 << 8});
  if (ended.status == 0) return {};
  const int status = WIFEXITED(ended.status) ? WEXITSTATUS(ended.status) : 0;
  if (status >= static_cast<int>(ErrorKind::kInvalid) && status <= static_cast<int>(ErrorKind::kDevice))
    return Error(static_cast<ErrorKind>(status), ended.last_words());
  return device_failure("{} failed: {}", module, ended.last_words()).with_log(ended.tail);
}

}  // namespace edgewise
