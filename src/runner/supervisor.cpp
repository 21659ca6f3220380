// The runner's main process stores files, sends heartbeats and holds the lock. Workers do the long work.
#include "runner/supervisor.h"

#include <unistd.h>

#include <list>

#include "base/private_files.h"
#include "engine/runtime/cache_file.h"
#include "runner/device_lock.h"
#include "runner/machine.h"
#include "runner/store.h"
#include "runner/worker.h"

namespace edgewise::runner {
namespace {

constexpr const char *kStored = "store", *kPacked = "packed";  // subfolders of Hello::folder

// The stored file that a request needs, if any.
std::optional<Hash> file_named_by(const auto& /*request*/) { return std::nullopt; }
Hash file_named_by(const Load& request) { return request.plan; }
Hash file_named_by(const LoadOpencl& request) { return request.load.plan; }
Hash file_named_by(const Run& request) { return request.samples.key; }
Hash file_named_by(const Put& request) { return request.file; }
std::optional<Hash> file_named_by(const Stage& request) {
  return request.samples ? std::optional(request.samples->key) : std::nullopt;
}

class Supervisor {
 public:
  explicit Supervisor(Channel host) : host_(std::move(host)) {}

  Result<void> serve() {
    for (;;) {
      // No heartbeat goes out before Hello: the host may still be reading the output of the device's shell.
      const double interval = seconds_between_heartbeats(settings_.silence_seconds);
      if (store_) host_.keep_alive(interval);
      EW_TRY(host_.flush());
      std::vector<pollfd> events;
      host_.watch(events);
      for (const Job& job : jobs_) {
        if (job.is_running) engines_.at(job.engine).worker->watch(events);
      }
      wait_for(std::move(events), interval);
      if (std::optional<Frame> request = EW_TRY(host_.read())) take(std::move(*request));
      if (host_.silent_seconds() > settings_.silence_seconds) return device_failure("the host fell silent");
      advance_jobs();
    }
  }

  void report_exit(const Error& error) {
    host_.post(failure_frame(0, error));
    (void)host_.flush();
  }

 private:
  struct EngineSlot {
    Hash plan;
    std::unique_ptr<Worker> worker;
    std::optional<Error> failure;
  };
  struct Job {
    int64_t engine;
    Frame request;
    std::optional<Hash> key;
    Descriptor file;  // opened on arrival, so that the store cannot evict it meanwhile
    bool is_concurrent = false, is_running = false;
  };

  void take(Frame frame) {
    if (frame.kind == MessageKind::kHeartbeat) return;
    if (!store_ && frame.kind != Requests::kind_of<Hello>())
      return host_.post(failure_frame(frame.request, device_failure("the first request must be Hello")));
    if (Requests::dispatch(frame.kind, [&](const auto* type) { take(frame, type); })) return;
    host_.post(
        failure_frame(frame.request, device_failure("unknown request {}", static_cast<int>(frame.kind))));
  }

  // A request that has a handle() here is answered at once. Any other becomes a job for its engine.
  template <class Request>
  void take(Frame& frame, const Request* type) {
    if constexpr (requires { handle(*type); }) {
      host_.post(answer<Request>(frame, [&](const Request& request) { return handle(request); }));
    } else {
      const Result<Request> request = Serializer::decode<Request>(frame.payload);
      Result<Job> job = request.ok() ? job_for(*request) : request.error();
      if (!job.ok()) return host_.post(failure_frame(frame.request, job.error()));
      job->request = std::move(frame);
      jobs_.push_back(job.take());
    }
  }

  // Packed weights get a quarter of the limit.
  Result<Machine> handle(const Hello& request) {
    settings_ = request;
    const Path folder = request.folder;
    workers_ = {.step_seconds = request.step_seconds};
    make_tree_private(folder);
    if (!folder.empty())
      workers_ = {{folder / kPacked, request.store_limit / 4}, folder / kStored, request.step_seconds};
    store_.emplace(workers_.store, request.store_limit - request.store_limit / 4);
    return describe_machine();
  }

  Result<Lease> handle(const Lock& request) {
    Lease lease = EW_TRY(lock_.try_to_take(request));
    if (!lease.is_granted) return lease;
    lease.store_bytes = store_->trim(settings_.runner);
    lease.memory_bytes = available_memory_bytes();
    return lease;
  }

  Result<Done> handle(const Unlock& /*request*/) {
    lock_.release();
    return Done{};
  }

  Result<UploadStatus> handle(const BeginUpload& request) {
    std::set<Hash> in_use = {settings_.runner};
    for (const auto& [number, engine] : engines_) in_use.insert(engine.plan);
    for (const Job& job : jobs_) in_use.insert(job.key.value_or(settings_.runner));
    return store_->offer(request, in_use);
  }

  Result<Done> handle(const UploadPart& request) {
    EW_TRY(store_->append(bytes_of(request.bytes)));
    return Done{};
  }

  static Result<Removed> handle(const Clean& request) {
    Removed removed;
    for (const Path folder : request.folders) {
      std::vector<int64_t> sizes = Store(folder / kStored, 0).clean();
      for (const int64_t bytes : runtime::remove_cache_files({folder / kPacked})) sizes.push_back(bytes);
      removed.files += std::ssize(sizes);
      for (const int64_t bytes : sizes) removed.bytes += bytes;
      WorkFolder::remove_abandoned(folder);
      rmdir(folder.c_str());
    }
    return removed;
  }

  Result<Done> handle(const Unload& request) {
    engines_.erase(request.engine);
    std::erase_if(jobs_, [&](const Job& job) {
      if (job.engine == request.engine)
        host_.post(failure_frame(job.request.request, device_failure("the engine was unloaded")));
      return job.engine == request.engine;
    });
    return Done{};
  }

  Result<void> start_engine(int64_t engine, const Hash& plan, std::unique_ptr<WorkFolder> folder) {
    if (engines_.contains(engine)) return device_failure("engine {} is loaded already", engine);
    std::unique_ptr<Worker> worker = EW_TRY(Worker::start(workers_, std::move(folder)));
    engines_[engine] = {plan, std::move(worker)};
    return {};
  }

  Result<Done> handle(const Open& request) {
    EW_TRY(start_engine(request.engine, settings_.runner, EW_TRY(WorkFolder::make(settings_.folder))));
    return Done{};
  }

  template <class Request>
  Result<Job> job_for(const Request& request) {
    constexpr bool kLoads = std::is_same_v<Request, Load>, kTimes = std::is_same_v<Request, Benchmark>;
    if constexpr (kLoads) EW_TRY(start_engine(request.engine, request.plan, nullptr));
    Job job{.engine = request.engine, .key = file_named_by(request)};
    if (!engines_.contains(job.engine)) return device_failure("no plan is loaded");
    // An engine without a work folder would empty this process's working folder.
    if (!kLoads && !kTimes && !std::is_same_v<Request, Run> && !engines_.at(job.engine).worker->has_folder())
      return device_failure("engine {} has no folder", job.engine);
    if (job.key) job.file = EW_TRY(store_->open(*job.key));
    if constexpr (kTimes) job.is_concurrent = request.schedule.is_concurrent;
    return job;
  }

  // Starts the job if need be, and gives its reply if it is done.
  std::optional<Frame> advance(Job& job) {
    EngineSlot& engine = engines_.at(job.engine);
    if (engine.failure) return failure_frame(job.request.request, *engine.failure);
    if (!std::exchange(job.is_running, true)) engine.worker->give(job.request, job.file);
    Result<std::optional<Frame>> reply = engine.worker->collect();
    if (!reply.ok()) return failure_frame(job.request.request, engine.failure.emplace(reply.error()));
    if (*reply && (*reply)->kind == MessageKind::kFailure && failure_in(**reply).is_transient() && job.key)
      store_->drop(*job.key);
    return reply.take();
  }

  void advance_jobs() {
    std::set<int64_t> busy;
    for (auto job = jobs_.begin(); job != jobs_.end();) {
      const bool may_join = job->is_concurrent && jobs_.front().is_concurrent && !busy.contains(job->engine);
      if (!busy.empty() && !may_join) return;
      if (std::optional<Frame> reply = advance(*job)) {
        host_.post(std::move(*reply));
        job = jobs_.erase(job);
      } else {
        busy.insert((job++)->engine);
      }
    }
  }

  Channel host_;
  Hello settings_;
  DeviceLock lock_;  // declared before the engines, so that it is released after them
  WorkerSettings workers_;
  std::optional<Store> store_;
  std::map<int64_t, EngineSlot> engines_;
  std::list<Job> jobs_;
};

}  // namespace

void serve(Channel host) {
  Supervisor supervisor(std::move(host));
  try {
    supervisor.report_exit(supervisor.serve().error().transient());
  } catch (const std::bad_alloc&) {
    supervisor.report_exit(out_of_memory());
  }
}

}  // namespace edgewise::runner
