// edgewise-dynamic: an engine that can load a device's own libraries, which the static runner cannot. That
// runner starts it in place of one of its workers.
#include <cstdio>

#include "base/stopwatch.h"
#include "engine/opencl/cache.h"
#include "engine/opencl/context.h"
#include "engine/opencl/session.h"
#include "engine/plan/plan_file.h"
#include "runner/engine.h"
#include "runner/machine.h"
#include "runner/samples.h"
#include "runner/worker.h"

#ifdef EDGEWISE_HAS_ONNXRUNTIME
#include "runner/dynamic/onnx_runtime.h"
#endif

namespace edgewise::runner {
namespace {

class DynamicEngine : public Engine {
 public:
  using Engine::Engine;
  using Engine::handle;

  static Result<OpenclDevices> handle(const FindOpencl& request, const Descriptor& /*file*/) {
    const opencl::Installation found = EW_TRY(opencl::Installation::find(request.options.library));
    const size_t chosen = EW_TRY(found.choose(request.options.device));
    return OpenclDevices{found.devices, static_cast<int64_t>(chosen)};
  }

  Result<LoadedOpencl> handle(const LoadOpencl& request, const Descriptor& file) {
    const Load& load = request.load;
    EW_TRY(pin_threads(load.threads, load.cores));
    EW_TRY(check_stored(file, load.plan));
    const Stopwatch watch;
    const Plan plan = EW_TRY(parse_plan(EW_TRY(FileBytes::map(file))));
    opencl::Session session = EW_TRY(opencl::Session::create(
        plan,
        {request.options, {static_cast<int>(load.threads), load.isa}, load.options, cache_, heartbeat_}));
    LoadedOpencl loaded{{watch.seconds(), session.steps(), session.report(), peak_rss_bytes()},
                        session.statistics()};
    executor_ = std::make_unique<SessionExecutor<opencl::Session>>(std::move(session));
    return loaded;
  }

  Result<OpenclCaches> handle(const FetchOpenclCaches& request, const Descriptor& /*file*/) const {
    OpenclCaches caches;
    for (const opencl::DeviceInfo& device : EW_TRY(opencl::Installation::find(request.library)).devices) {
      const Path path = EW_TRY(opencl::Cache::path(device, cache_));
      if (!opencl::Cache(device, cache_).is_empty())
        caches.files.emplace_back(path.filename(), EW_TRY(FileBytes::open(path)).text());
    }
    return caches;
  }

#ifdef EDGEWISE_HAS_ONNXRUNTIME
  Result<OnnxLibrary> handle(const FindLibrary& request, const Descriptor& /*file*/) {
    runtime_ = EW_TRY(OnnxRuntime::find(request));
    return runtime_->library;
  }

  Result<LoadedOnnx> handle(const LoadOnnx& request, const Descriptor& /*file*/) {
    if (!runtime_) return device_failure("ONNX Runtime is not loaded");
    return load_onnx(*runtime_, request, executor_);
  }

  Result<Done> handle(const EndSession& /*request*/, const Descriptor& /*file*/) {
    executor_.reset();
    return Done{};
  }

 private:
  std::optional<OnnxRuntime> runtime_;
#else
  static Result<OnnxLibrary> handle(const FindLibrary& /*request*/, const Descriptor& /*file*/) {
    return device_failure("edgewise-dynamic was built without ONNX Runtime's header")
        .hint("run scripts/build with that header or micromamba installed");
  }
#endif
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
  runner::DynamicEngine engine(link->cache(), {}, [&] { link->heartbeat(); });
  link->serve(
      [&](const runner::Frame& request, const Descriptor& file) { return reply_of(engine, request, file); });
}
