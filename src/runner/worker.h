#pragma once

#include <sys/types.h>

#include <memory>

#include "runner/channel.h"
#include "runner/tool_messages.h"
#include "runner/work_folder.h"

namespace edgewise::runner {

struct WorkerSettings {
  CacheLocation cache;
  Path store;  // empty where the files are in memory
  double step_seconds = 0;
};

// An Engine in a forked process, so that its peak memory is its own, and its crash or hang ends nothing else.
// The process ends with this object, or with its parent.
class Worker {
 public:
  // `folder` is null for an engine that needs none.
  static Result<std::unique_ptr<Worker>> start(const WorkerSettings& settings,
                                               std::unique_ptr<WorkFolder> folder);

  Worker(pid_t process, Channel channel, Descriptor files, double step_seconds,
         std::unique_ptr<WorkFolder> folder);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  // Starts a request, one at a time. `file` is the stored file that the request names, if any.
  void give(Frame request, const Descriptor& file);
  // The reply, if it has come. An error means that the process died, or was killed at the step limit.
  Result<std::optional<Frame>> collect();
  void watch(std::vector<pollfd>& events) const { channel_.watch(events); }
  bool has_folder() const { return folder_ != nullptr; }

 private:
  // Kills the process, and returns its wait status.
  int stop();
  Error with_engine_log(const Error& error) const;

  pid_t process_;
  Channel channel_;
  Descriptor files_;  // a socket that carries open files
  double step_seconds_;
  std::unique_ptr<WorkFolder> folder_;
  Stopwatch since_heartbeat_;
};

// The forked process's end of the link to its Worker.
class WorkerLink {
 public:
  using Answer = std::function<Frame(const Frame& request, const Descriptor& file)>;

  WorkerLink(Descriptor stream, Descriptor files, double step_seconds, CacheLocation cache);
  // Restores the link in the dynamically linked runner, from its last two arguments, and answers the
  // ExecDynamic request that started it.
  static std::optional<WorkerLink> inherit(std::string_view list, const Path& cache_folder);

  const CacheLocation& cache() const { return cache_; }

  // Shows that a long request has not hung.
  void heartbeat();
  // Never returns, so the destructors of objects inherited from the parent never run.
  [[noreturn]] void serve(const Answer& answer_request);

 private:
  Error exec_dynamic_runner(const ExecDynamic& request, uint64_t number) const;

  Descriptor stream_, files_;
  double step_seconds_;
  CacheLocation cache_;
  Channel channel_;
};

// "was ended by signal 9 (Killed)", for a wait status.
std::string describe_wait_status(int status);

}  // namespace edgewise::runner
