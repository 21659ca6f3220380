#include "engine/opencl/session.h"

#include "engine/opencl/pipeline.h"
#include "engine/opencl/tuner.h"

namespace edgewise::opencl {

Session::Session(std::unique_ptr<Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(const Plan& plan, const SessionSetup& setup) {
  EW_TRY(verify(plan));
  const Options& options = setup.options;
  Session session(std::make_unique<Pipeline>(EW_TRY(Context::open(options))));
  Pipeline& pipeline = *session.pipeline_;
  Statistics& statistics = session.statistics_;

  Cache cache(session.device(), setup.load.use_cache ? std::optional(setup.cache) : std::nullopt,
              setup.cache.shipped);
  Programs programs(pipeline.context(), cache, options.checks_bounds, statistics);
  Tuner tuner(pipeline.context(), programs, cache, options.launch_seconds, setup.load.tune, setup.heartbeat);
  const Result<void> built = pipeline.build(
      plan, options, setup.cpu, programs,
      [&](const Candidates& candidates) { return tuner.choose(candidates); }, setup.heartbeat);
  const Result<void> saved = cache.save();  // tuning results are saved even after a failure
  if (!built.ok()) return built.error();

  statistics.launches = pipeline.launches;
  statistics.device_bytes = pipeline.device_bytes;
  statistics.longest_launch_seconds = tuner.longest_launch_seconds();
  statistics.exceeds_launch_limit = statistics.longest_launch_seconds > options.launch_seconds;
  session.report_ = {.is_tuned = tuner.is_tuned() && pipeline.launches > 0};
  if (setup.load.use_cache)
    session.report_.cache = cache.has_new_entries() ? CacheUse::kWritten : CacheUse::kMapped;
  if (!saved.ok())
    session.report_ = {CacheUse::kUnavailable, saved.error().message(), session.report_.is_tuned};
  if (setup.load.reports_tuning) session.report_.tuning = cache.used();
  return session;
}

const std::vector<Port>& Session::inputs() const { return pipeline_->inputs; }
const std::vector<Port>& Session::outputs() const { return pipeline_->outputs; }
const std::vector<StepInfo>& Session::steps() const { return pipeline_->infos; }
const DeviceInfo& Session::device() const { return pipeline_->context().device; }

std::span<std::byte> Session::input(size_t index) { return pipeline_->input_data[index].bytes(); }
std::span<const std::byte> Session::output(size_t index) const {
  return pipeline_->output_data[index].bytes();
}

Result<void> Session::run(std::span<double> step_seconds) {
  return pipeline_->run(step_seconds.size() == steps().size() ? step_seconds : std::span<double>());
}

}  // namespace edgewise::opencl
