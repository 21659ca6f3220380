#pragma once

#include <span>

#include "host/process.h"
#include "host/shell.h"
#include "targets/devices/route.h"

namespace edgewise {

// A conversation with a `sh` that reads its commands from a process's stdin. Whatever login shell started it
// sees no text of ours. Each answer ends with a sentinel that no banner holds, which also tells a finished
// command from a lost link: adb exits with 0 for both.
class RemoteShell {
 public:
  struct Answer {
    bool succeeded = false;
    std::string text;  // stdout and stderr
  };

  // Skips what the device prints at login, which may take `login_seconds`.
  static Result<RemoteShell> open(const Launch& launch, double login_seconds, double silence_seconds);

  // `script` is one line, and reads no input.
  Result<Answer> ask(std::string_view script);
  // Appends to the file that the shell's word names.
  Result<Answer> append(std::string_view file, std::span<const std::byte> bytes);
  // Runs a last command, which then has the streams to itself.
  Result<std::unique_ptr<Process>> exec_last(std::string_view command);

 private:
  RemoteShell(std::unique_ptr<Process> process, double silence_seconds);

  std::string print_sentinel() const;
  // Sends the text, and waits for a sentinel.
  Result<Answer> exchange(std::string_view text);
  Result<Answer> append_chunk(std::string_view file, std::span<const std::byte> chunk);
  Error lost();

  std::unique_ptr<Process> process_;
  double silence_seconds_;
  std::string sentinel_, received_;
  bool has_head_ = false;
};

// Any route that gives a shell. It asks what the device is, finds a folder where the runner can run, and
// sends the runner unless a whole one is there. The device needs sh, mkdir, cat, chmod, mv, rm, wc, and head
// or dd.
// An error of `open_shell` is transient unless trying again would be useless, as with a wrong password.
Route shell_route(const DeviceSettings& settings, std::function<Result<RemoteShell>()> open_shell);

}  // namespace edgewise
