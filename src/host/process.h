#pragma once

#include <poll.h>
#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace edgewise {

struct Launch {
  enum class Stderr { kCaptured, kInherited, kToStdout };

  // A program, by its path or its name on PATH, and its arguments. No shell reads them.
  std::vector<std::string> argv;
  std::vector<std::string> variables;  // NAME=VALUE, overriding those of this process
  Stderr errors = Stderr::kCaptured;

  Launch with(const std::vector<std::string>& arguments) const;
};

// A child process, with pipes that never block. It ends with this object.
class Process {
 public:
  static Result<std::unique_ptr<Process>> start(Launch launch);

  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  Descriptor input, output;  // its stdin and stdout

  // Waits up to `seconds` for any of the events, and drains stderr so that the child never blocks on it.
  void wait_for(std::vector<pollfd> events, double seconds);
  // Waits up to `seconds` for stdout, and appends what has arrived. False once stdout has ended.
  bool read_output(std::string& text, double seconds);
  // The end of what the child wrote to stderr, on one line.
  std::string stderr_tail() const;

  // Closes its pipes, and kills it if it outlasts `grace_seconds`. Returns the wait status of a process
  // that ended by itself.
  std::optional<int> stop(double grace_seconds = 2);

 private:
  void read_errors();

  pid_t id_ = 0;
  Descriptor errors_;
  std::string error_text_;
};

// Appends what has arrived. False once the stream has ended.
bool read_available(const Descriptor& stream, std::string& text);

// What a quick tool prints. Any status but 0 is an error.
Result<std::string> output_of(const Launch& launch, double max_seconds);

// A name with a slash is a path, as in a shell.
std::optional<Path> find_on_path(std::string_view program);
inline bool is_on_path(std::string_view program) { return find_on_path(program).has_value(); }

}  // namespace edgewise
