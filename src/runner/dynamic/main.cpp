// edgewise-dynamic: an engine that can load a device's own libraries, which the static runner cannot. That
// runner starts it in place of one of its workers.
#include <cstdio>

#include "runner/dynamic/opencl_requests.h"
#include "runner/worker.h"

#ifdef EDGEWISE_HAS_ONNXRUNTIME
#include "runner/dynamic/onnx_session.h"
#endif

namespace edgewise::runner {
namespace {

class DynamicEngine {
 public:
  DynamicEngine(const CacheLocation& cache, const Heartbeat& heartbeat)
      : cache_(cache), heartbeat_(heartbeat), engine_(cache, {}, heartbeat) {}

  Frame reply_to(const Frame& request, const Descriptor& file) {
    const auto here = [&](const auto& r) { return handle(r); };
    switch (request.kind) {
      case MessageKind::kFindOpencl: return answer<FindOpencl>(request, find_opencl);
      case MessageKind::kLoadOpencl:
        return answer<LoadOpencl>(
            request, [&](const auto& r) { return load_opencl(r, file, cache_, heartbeat_, engine_); });
      case MessageKind::kFetchOpenclCaches: return answer<FetchOpenclCaches>(request, here);
#ifdef EDGEWISE_HAS_ONNXRUNTIME
      case MessageKind::kFindLibrary: return answer<FindLibrary>(request, here);
      case MessageKind::kLoadOnnx: return answer<LoadOnnx>(request, here);
      case MessageKind::kEndSession: return answer<EndSession>(request, here);
#else
      case MessageKind::kFindLibrary:
        return failure_frame(request.request,
                             device_failure("edgewise-dynamic was built without ONNX Runtime's header")
                                 .hint("run scripts/build with that header or micromamba installed"));
#endif
      default: return engine_.reply_to(request, file);
    }
  }

 private:
  Result<OpenclCaches> handle(const FetchOpenclCaches& request) const {
    return fetch_opencl_caches(request, cache_);
  }

#ifdef EDGEWISE_HAS_ONNXRUNTIME
  Result<OnnxLibrary> handle(const FindLibrary& request) {
    runtime_ = EW_TRY(OnnxRuntime::find(request));
    return runtime_->library;
  }

  Result<LoadedOnnx> handle(const LoadOnnx& request) {
    if (!runtime_) return device_failure("ONNX Runtime is not loaded");
    return load_onnx(*runtime_, request, engine_);
  }

  Result<Done> handle(const EndSession& /*request*/) {
    engine_.adopt(nullptr);
    return Done{};
  }

  std::optional<OnnxRuntime> runtime_;
#endif

  CacheLocation cache_;
  Heartbeat heartbeat_;
  Engine engine_;
};

}  // namespace
}  // namespace edgewise::runner

int main(int argc, char** argv) {
  using namespace edgewise;
  std::optional<runner::WorkerLink> link =
      argc == 3 ? runner::WorkerLink::inherit(argv[1], argv[2]) : std::nullopt;
  if (!link) {
    std::fputs("edgewise-dynamic " EDGEWISE_VERSION " is started by edgewise\n", stderr);
    return static_cast<int>(ErrorKind::kInvalid);
  }
  runner::DynamicEngine engine(link->cache(), [&] { link->heartbeat(); });
  link->serve(
      [&](const runner::Frame& request, const Descriptor& file) { return engine.reply_to(request, file); });
}
