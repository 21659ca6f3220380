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
  // A program, by its path or its name on PATH, and its arguments. No shell reads them.
  std::vector<std::string> words;
  std::vector<std::string> variables;  // NAME=VALUE, over those of this process
  bool shares_stderr = false;

  Launch with(const std::vector<std::string>& more_words) const;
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

  // Whoever waits on those must also keep its stderr from filling.
  void watch_errors(std::vector<pollfd>& events) const;
  void read_errors();
  // The end of what it wrote to stderr, on one line.
  std::string last_words() const;

  // Closes its pipes, and kills it if it outlasts `patience_seconds`. Returns the wait status of a process
  // that ended by itself.
  std::optional<int> stop(double patience_seconds = 2);

 private:
  pid_t id_ = 0;
  Descriptor errors_;
  std::string error_text_;
};

// Appends what has arrived. False once the stream has ended.
bool read_available(const Descriptor& stream, std::string& text);

// What a quick tool prints. Any status but 0 is an error.
Result<std::string> output_of(const Launch& launch, double most_seconds);

std::optional<Path> find_on_path(std::string_view program);
inline bool is_on_path(std::string_view program) { return find_on_path(program).has_value(); }

}  // namespace edgewise
