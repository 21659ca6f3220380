// A few jobs need Python's libraries. Each runs in a process of its own, with $EDGEWISE_PYTHON or python3.
#pragma once

#include "host/process.h"

namespace edgewise {

std::vector<std::string> python_argv(const std::vector<std::string>& arguments);
Launch python_launch(const std::vector<std::string>& arguments);

struct PythonExit {
  int status = 0;    // as waitpid gives it
  std::string tail;  // of stdout and stderr together

  bool lacks(std::string_view package) const;
  std::string last_line() const;
};

// Empty where there is no Python.
Result<std::optional<PythonExit>> run_python(const std::vector<std::string>& arguments);

// A part of our Python package that needs an optional dependency.
struct PythonExtra {
  std::string_view name, needs, purpose;

  // Says how to install the dependency, if it is missing. This imports nothing, so it is quick.
  Result<void> check() const;
  // The module exits with one of our statuses, and its last line is then the error.
  Result<void> run(const std::string& module, std::vector<std::string> arguments) const;
};

inline constexpr PythonExtra kShardsExtra{"shards", "pyarrow", "reading Arrow and Parquet"};
inline constexpr PythonExtra kClusterExtra{"cluster", "ray", "a cluster"};

}  // namespace edgewise
