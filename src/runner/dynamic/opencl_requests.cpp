#include "runner/dynamic/opencl_requests.h"

#include "base/stopwatch.h"
#include "engine/opencl/cache.h"
#include "engine/opencl/context.h"
#include "engine/opencl/session.h"
#include "engine/plan/plan_file.h"
#include "runner/machine.h"
#include "runner/samples.h"

namespace edgewise::runner {

Result<OpenclDevices> find_opencl(const FindOpencl& request) {
  const opencl::Installation found = EW_TRY(opencl::Installation::find(request.options.library));
  const size_t chosen = EW_TRY(found.choose(request.options.device));
  return OpenclDevices{found.devices, static_cast<int64_t>(chosen)};
}

Result<LoadedOpencl> load_opencl(const LoadOpencl& request, const Descriptor& file,
                                 const CacheLocation& cache, const Heartbeat& heartbeat, Engine& engine) {
  const Load& load = request.load;
  EW_TRY(pin_threads(load.threads, load.cores));
  EW_TRY(check_stored(file, load.plan));
  const Stopwatch watch;
  const Plan plan = EW_TRY(parse_plan(EW_TRY(FileBytes::map(file))));
  opencl::Session session = EW_TRY(opencl::Session::create(
      plan, {request.options, {static_cast<int>(load.threads), load.isa}, load.options, cache, heartbeat}));
  LoadedOpencl loaded{{watch.seconds(), session.steps(), session.report(), peak_rss_bytes()},
                      session.statistics()};
  engine.adopt(std::make_unique<SessionExecutor<opencl::Session>>(std::move(session)));
  return loaded;
}

Result<OpenclCaches> fetch_opencl_caches(const FetchOpenclCaches& request, const CacheLocation& cache) {
  OpenclCaches caches;
  for (const opencl::DeviceInfo& device : EW_TRY(opencl::Installation::find(request.library)).devices) {
    const Path path = EW_TRY(opencl::Cache::path(device, cache));
    if (!opencl::Cache(device, cache).is_empty())
      caches.files.emplace_back(path.filename(), EW_TRY(FileBytes::open(path)).text());
  }
  return caches;
}

}  // namespace edgewise::runner
