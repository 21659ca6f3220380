// A few jobs need Python's libraries. Each runs in a process of its own, with $EDGEWISE_PYTHON or python3.
#pragma once

#include <vector>

#include "base/error.h"

namespace edgewise {

std::vector<std::string> python_command(const std::vector<std::string>& arguments);

// Keeps `python3 -m` from importing from the current folder first, which may hold a stranger's files.
inline constexpr std::string_view kSafePythonPath = "PYTHONSAFEPATH=1";

struct PythonEnding {
  int status = 0;    // as waitpid gives it
  std::string tail;  // of stdout and stderr together

  bool lacks(std::string_view package) const;
  std::string last_words() const;
};

// Empty where there is no Python.
Result<std::optional<PythonEnding>> run_python(const std::vector<std::string>& arguments);

// A part of our own Python package that needs another's.
struct PythonExtra {
  std::string_view name, needs, purpose;

  // Says how to install it, if it is missing. It imports nothing, so it is quick.
  Result<void> check() const;
  // The module exits with one of our statuses, and its last line is then the error.
  Result<void> run(const std::string& module, std::vector<std::string> arguments) const;
};

inline constexpr PythonExtra kShardsExtra{"shards", "pyarrow", "reading Arrow and Parquet"};
inline constexpr PythonExtra kClusterExtra{"cluster", "ray", "a cluster"};

}  // namespace edgewise
