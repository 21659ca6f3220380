#pragma once

#include <sys/types.h>

#include <memory>

#include "runner/channel.h"
#include "runner/tool_messages.h"
#include "runner/work_folder.h"

namespace edgewise::runner {

struct WorkerSettings {
  CachePlace cache;
  Path store;  // empty where the files are in memory
  double step_seconds = 0;
};

// An Engine in a forked process. Its peak memory is then its own, and its crash or hang ends nothing else. It
// ends with this object, or with this process.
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

  // One at a time. `file` is the stored one that the request names, if any.
  void give(Frame request, const Descriptor& file);
  // The reply, if it has come. An error means that the process is gone: it died, or spent too long on one
  // step.
  Result<std::optional<Frame>> collect();
  void watch(std::vector<pollfd>& events) const { channel_.watch(events); }
  bool has_folder() const { return folder_ != nullptr; }

 private:
  // Returns its wait status.
  int stop();
  Error with_its_log(const Error& error) const;

  pid_t process_;
  Channel channel_;
  Descriptor files_;  // a socket that carries open files
  double step_seconds_;
  std::unique_ptr<WorkFolder> folder_;
  Stopwatch since_heartbeat_;
};

// The forked process's end of that.
class WorkerLink {
 public:
  using Answer = std::function<Frame(const Frame& request, const Descriptor& file)>;

  WorkerLink(Descriptor stream, Descriptor files, double step_seconds, CachePlace cache);
  // In the program that a Become started, from its two arguments. It answers that request.
  static std::optional<WorkerLink> inherit(std::string_view list, const Path& cache_folder);

  const CachePlace& cache() const { return cache_; }

  // Shows that a long request is getting on.
  void heartbeat();
  // Never returns, so it never runs the destructors of what it shares with its parent.
  [[noreturn]] void serve(const Answer& answer_request);

 private:
  Error become(const Become& request, uint64_t number) const;

  Descriptor stream_, files_;
  double step_seconds_;
  CachePlace cache_;
  Channel channel_;
};

// "was ended by signal 9 (Killed)", for a wait status.
std::string describe_ending(int status);

}  // namespace edgewise::runner
