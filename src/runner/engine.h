#pragma once

#include "runner/executor.h"
#include "runner/frames.h"
#include "runner/tool_server.h"

namespace edgewise::runner {

// Answers the requests of one engine: a Load and then Runs and Benchmarks, or those of tool_messages.h.
class Engine : public ToolServer {
 public:
  Engine(CacheLocation cache, Path store, Heartbeat heartbeat)
      : ToolServer(std::move(store), std::move(heartbeat)), cache_(std::move(cache)) {}

  using ToolServer::handle;
  Result<Loaded> handle(const Load& request, const Descriptor& file);
  Result<Outputs> handle(const Run& request, const Descriptor& file);
  Result<Timings> handle(const Benchmark& request, const Descriptor& file);

 protected:
  CacheLocation cache_;
  std::unique_ptr<Executor> executor_;  // null until a model is loaded
};

// The reply of the engine's handle() for this request. `file` is the stored file that the request names, if
// any. Only a damaged file is a transient failure.
template <class AnyEngine>
Frame reply_of(AnyEngine& engine, const Frame& frame, const Descriptor& file) {
  std::optional<Frame> reply;
  Requests::dispatch(frame.kind, [&]<class Request>(const Request* type) {
    if constexpr (requires { engine.handle(*type, file); })
      reply = answer<Request>(frame, [&](const Request& request) { return engine.handle(request, file); });
  });
  if (reply) return std::move(*reply);
  return failure_frame(frame.request, device_failure("the request needs the dynamically linked runner"));
}

// Pins the threads that this process starts from now on to `cores`, or to the big cores if that is empty.
Result<void> pin_threads(int64_t threads, const std::vector<int>& cores);

}  // namespace edgewise::runner
