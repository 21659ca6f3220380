#pragma once

#include "runner/executor.h"
#include "runner/frames.h"
#include "runner/tool_server.h"

namespace edgewise::runner {

// Answers the requests of one engine: a Load and then Runs and Benchmarks, or those of tool_messages.h.
class Engine {
 public:
  Engine(CacheLocation cache, Path store, Heartbeat heartbeat)
      : cache_(std::move(cache)),
        heartbeat_(heartbeat),
        tool_server_(std::move(store), std::move(heartbeat)) {}

  // `file` is the stored file that the request names, if any. Only a damaged file is a transient failure.
  Frame reply_to(const Frame& request, const Descriptor& file);

  // Installs a model that was loaded without a Load request. Null unloads the current model.
  void adopt(std::unique_ptr<Executor> executor) { executor_ = std::move(executor); }

 private:
  Result<Executor*> loaded();
  Result<Loaded> load(const Load& request, const Descriptor& file);
  Result<Outputs> run(const Run& request, const Descriptor& file);
  Result<Timings> benchmark(const Schedule& schedule);

  CacheLocation cache_;
  Heartbeat heartbeat_;
  ToolServer tool_server_;
  std::unique_ptr<Executor> executor_;
};

// Pins the threads that this process starts from now on to `cores`, or to the big cores if that is empty.
Result<void> pin_threads(int64_t threads, const std::vector<int>& cores);

}  // namespace edgewise::runner
