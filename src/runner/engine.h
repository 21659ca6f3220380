#pragma once

#include "runner/executor.h"
#include "runner/frames.h"
#include "runner/tool_server.h"

namespace edgewise::runner {

// Answers the requests of one engine: a Load and then Runs and Benchmarks, or those of tool_messages.h.
class Engine {
 public:
  Engine(CachePlace cache, Path store, Heartbeat heartbeat)
      : cache_(std::move(cache)),
        heartbeat_(heartbeat),
        tool_server_(std::move(store), std::move(heartbeat)) {}

  // `file` is the stored one that the request names, if any. The failure is transient if, and only if, that
  // file is damaged.
  Frame reply_to(const Frame& request, const Descriptor& file);

  // In place of a Load. Null ends the one that it has.
  void adopt(std::unique_ptr<Executor> executor) { executor_ = std::move(executor); }

 private:
  Result<Executor*> loaded();
  Result<Loaded> load(const Load& request, const Descriptor& file);
  Result<Outputs> run(const Run& request, const Descriptor& file);
  Result<Timings> benchmark(const Schedule& schedule);

  CachePlace cache_;
  Heartbeat heartbeat_;
  ToolServer tool_server_;
  std::unique_ptr<Executor> executor_;
};

// For the threads that this process starts from now on. Without cores, it prefers the big ones.
Result<void> place_threads(int64_t threads, const std::vector<int>& cores);

}  // namespace edgewise::runner
