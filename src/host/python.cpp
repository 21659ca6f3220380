#include "host/python.h"

#include <sys/wait.h>

#include <cmath>

#include "base/environment.h"

namespace edgewise {

std::vector<std::string> python_argv(const std::vector<std::string>& arguments) {
  const char* chosen = environment_value("EDGEWISE_PYTHON");
  std::vector<std::string> words = {chosen ? chosen : "python3"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

// The variable keeps `python3 -m` from importing from the current folder first, which may hold a stranger's
// files.
Launch python_launch(const std::vector<std::string>& arguments) {
  return {python_argv(arguments), {"PYTHONSAFEPATH=1"}};
}

bool PythonExit::lacks(std::string_view package) const {
  return status != 0 && tail.find(fmt::format("No module named '{}'", package)) != std::string::npos;
}

std::string PythonExit::last_line() const {
  constexpr size_t kMaxLength = 400;
  if (WIFSIGNALED(status)) return fmt::format("it was ended by signal {}", WTERMSIG(status));
  std::string line = tail.substr(0, tail.find_last_not_of(" \r\n") + 1);
  line.erase(0, line.rfind('\n') + 1);
  return line.empty() ? fmt::format("it exited with status {}", WEXITSTATUS(status))
                      : line.substr(0, kMaxLength);
}

Result<std::optional<PythonExit>> run_python(const std::vector<std::string>& arguments) {
  constexpr size_t kMaxTail = 8192;
  constexpr double kPollSeconds = 60;
  Launch launch = python_launch(arguments);
  if (!is_on_path(launch.argv[0])) return std::optional<PythonExit>();
  launch.errors = Launch::Stderr::kToStdout;
  const std::unique_ptr<Process> python = EW_TRY(Process::start(launch));
  python->input = Descriptor();
  PythonExit ended;
  while (python->read_output(ended.tail, kPollSeconds))
    ended.tail.erase(0, ended.tail.size() - std::min(ended.tail.size(), kMaxTail));
  ended.status = python->stop(INFINITY).value_or(0);
  return std::optional(ended);
}

Result<void> PythonExtra::check() const {
  const std::string finds = fmt::format(
      "from importlib.util import find_spec as f; assert f('edgewise'); exit(0 if f('{}') else 2)", needs);
  const std::optional<PythonExit> ended = EW_TRY(run_python({"-c", finds}));
  if (ended && ended->status == 0) return {};
  if (ended && ended->status == 2 << 8)
    return device_failure("{} needs {}", purpose, needs)
        .hint("{} -m pip install {}", python_argv({})[0], needs);
  return device_failure("{} needs edgewise's Python package and {}, in {}", purpose, needs,
                        python_argv({})[0])
      .hint(
          "run `pip install '.[{}]'` in edgewise's source folder, or set EDGEWISE_PYTHON to a Python that "
          "has them",
          name);
}

Result<void> PythonExtra::run(const std::string& module, std::vector<std::string> arguments) const {
  EW_TRY(check());
  arguments.insert(arguments.begin(), {"-m", module});
  const PythonExit ended = EW_TRY(run_python(arguments)).value_or(PythonExit{127 << 8});
  if (ended.status == 0) return {};
  const int status = WIFEXITED(ended.status) ? WEXITSTATUS(ended.status) : 0;
  if (status >= static_cast<int>(ErrorKind::kInvalid) && status <= static_cast<int>(ErrorKind::kDevice))
    return Error(static_cast<ErrorKind>(status), ended.last_line());
  return device_failure("{} failed: {}", module, ended.last_line()).with_log(ended.tail);
}

}  // namespace edgewise
