#include "targets/devices/remote_shell.h"

#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/stopwatch.h"

namespace edgewise {

RemoteShell::RemoteShell(std::unique_ptr<Process> process, double silence_seconds)
    : process_(std::move(process)), silence_seconds_(silence_seconds) {
  std::random_device random;
  sentinel_ = fmt::format("edgewise{:08x}{:08x}", random(), random());
}

Result<RemoteShell> RemoteShell::open(const Launch& launch, double login_seconds, double silence_seconds) {
  RemoteShell shell(EW_TRY(Process::start(launch)), login_seconds);
  shell.has_head_ = EW_TRY(shell.ask("[ \"$(echo ab | head -c 1)\" = a ]")).succeeded;
  shell.silence_seconds_ = silence_seconds;
  return shell;
}

// Quoted in two parts, so that a shell that repeats its input does not print it.
std::string RemoteShell::print_sentinel() const {
  return fmt::format("echo {}''{} $?", sentinel_[0], sentinel_.substr(1));
}

Error RemoteShell::lost() {
  process_->stop();
  const std::string tail = process_->stderr_tail();
  return device_failure("{}", tail.empty() ? "the link was closed" : tail).transient();
}

Result<RemoteShell::Answer> RemoteShell::exchange(std::string_view text) {
  constexpr size_t kMaxAnswer = 1 << 20;
  // A device that prints without end is not thereby alive, so only progress in sending counts.
  for (Stopwatch stalled;;) {
    const ssize_t count = text.empty() ? 0 : write(process_->input.get(), text.data(), text.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR) return lost();
    if (count > 0) text.remove_prefix(count), stalled = {};
    if (!read_available(process_->output, received_)) return lost();
    const size_t start = received_.find(sentinel_), end = received_.find('\n', start);
    if (end != std::string::npos) {
      const Answer answer{received_.compare(start, end - start, sentinel_ + " 0") == 0,
                          received_.substr(0, start)};
      received_.erase(0, end + 1);
      return answer;
    }
    if (received_.size() > kMaxAnswer) return device_failure("the device's shell prints without end");
    if (stalled.seconds() > silence_seconds_) {
      process_->stop(0);
      return device_failure("the device's shell gave no answer in {:g} s", silence_seconds_)
          .hint("check the link, and that it has a POSIX sh; or raise --silence-limit")
          .transient();
    }
    std::vector<pollfd> events = {{.fd = process_->output.get(), .events = POLLIN}};
    if (!text.empty()) events.push_back({.fd = process_->input.get(), .events = POLLOUT});
    process_->wait_for(events, silence_seconds_ - stalled.seconds());
  }
}

Result<RemoteShell::Answer> RemoteShell::ask(std::string_view script) {
  return exchange(fmt::format("{{ {}; }} 2>&1; {}\n", script, print_sentinel()));
}

// Shells and `head` both read ahead, so each is sent only its own bytes, once it waits for them. No byte of
// the file may ever reach the shell as a command: if the write fails `wc` takes the rest, and unless the next
// line is the sentinel, the shell leaves.
Result<RemoteShell::Answer> RemoteShell::append_chunk(std::string_view file,
                                                      std::span<const std::byte> chunk) {
  const std::string take = has_head_ ? fmt::format("head -c {}", chunk.size())
                                     : fmt::format("dd bs=1 count={} 2>&-", chunk.size());
  EW_TRY(
      exchange(fmt::format("{0}; {1} | (cat >> {2} || {{ rest=$(wc -c); exit 1; }}) 2>&1; {0}; "
                           "read -r line; [ \"$line\" = {3}''{4} ] || exit; {0}\n",
                           print_sentinel(), take, file, sentinel_[0], sentinel_.substr(1))));
  const Answer answer = EW_TRY(exchange(text_of(chunk)));
  EW_TRY(exchange(sentinel_ + "\n"));
  return answer;
}

// In chunks, so that a slow link is heard from within the limit on silence.
Result<RemoteShell::Answer> RemoteShell::append(std::string_view file, std::span<const std::byte> bytes) {
  constexpr size_t kChunk = 256 << 10;
  Answer answer{.succeeded = true};
  for (size_t sent = 0; sent < bytes.size() && answer.succeeded; sent += kChunk)
    answer = EW_TRY(append_chunk(file, bytes.subspan(sent, std::min(kChunk, bytes.size() - sent))));
  return answer;
}

// ssh reports a command that a signal ended as it does a lost link, so the shell stays to give the status.
Result<std::unique_ptr<Process>> RemoteShell::exec_last(std::string_view command) {
  EW_TRY(exchange(fmt::format("{}; {}; exit $?\n", print_sentinel(), command)));
  return std::move(process_);
}

}  // namespace edgewise
