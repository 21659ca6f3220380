#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/channel.h"

namespace edgewise {

// A child process whose stdin and stdout lead to a runner. It ends with this object.
class RunnerProcess {
 public:
  // `command` is a program, by its path or its name on PATH, and its arguments. No shell reads them.
  static Result<std::unique_ptr<RunnerProcess>> start(std::vector<std::string> command);

  RunnerProcess(pid_t process, runner::Channel channel) : process_(process), channel_(std::move(channel)) {}
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;
  ~RunnerProcess() { stop(); }

  // `tensor_bytes` is the size of the tensors that the reply should hold.
  template <class Request>
  Result<typename Request::Reply> call(const Request& request, int64_t tensor_bytes = 0) {
    if (!channel_) return device_failure("the runner has stopped");
    const Result<runner::Frame> answer = channel_->exchange(request, tensor_bytes);
    if (!answer.ok()) return explain(answer.error());
    return runner::reply_in<typename Request::Reply>(*answer);
  }

 private:
  // Returns the wait status of a process that ended by itself.
  std::optional<int> stop();
  // Stops the process. How it ended says more than a closed link does.
  Error explain(const Error& link_error);

  pid_t process_;
  std::optional<runner::Channel> channel_;
};

}  // namespace edgewise
