#include "runner/engine.h"

#include "base/stopwatch.h"
#include "runner/executor.h"
#include "runner/machine.h"
#include "runner/samples.h"

namespace edgewise::runner {
namespace {

Outputs shaped_outputs(const Executor& executor) {
  Outputs reply;
  for (size_t i = 0; i < executor.outputs().size(); ++i)
    std::ranges::copy(executor.output(i),
                      reply.tensors.emplace_back(executor.outputs()[i].type).bytes().begin());
  return reply;
}

}  // namespace

Result<void> pin_threads(int64_t threads, const std::vector<int>& cores) {
  if (threads < 1 || threads > kMaxThreads)
    return invalid("{} threads is not within 1 to {}", threads, kMaxThreads);
  if (cores.empty()) prefer_big_cores(static_cast<int>(threads));
  if (cores.empty() || pin_to_cores(cores)) return {};
  return device_failure("the device refuses to pin threads to those cores")
      .hint("check that the cores are online");
}

Result<Loaded> Engine::handle(const Load& request, const Descriptor& file) {
  EW_TRY(pin_threads(request.threads, request.cores));
  if (!cpu_supports(request.isa)) return invalid("this CPU lacks {}", name_of(request.isa));
  EW_TRY(check_stored(file, request.plan));
  const Stopwatch watch;
  LoadReport report;
  Session session =
      EW_TRY(load_session(EW_TRY(FileBytes::map(file)), {static_cast<int>(request.threads), request.isa},
                          request.options, report, cache_, heartbeat_));
  Loaded loaded{watch.seconds(), session.steps(), report, peak_rss_bytes() + session.working_bytes()};
  executor_ = std::make_unique<SessionExecutor<Session>>(std::move(session));
  return loaded;
}

Result<Outputs> Engine::handle(const Run& request, const Descriptor& file) {
  if (!executor_) return device_failure("no plan is loaded");
  Executor& executor = *executor_;
  const StoredSamples samples = EW_TRY(StoredSamples::open(request.samples, file, executor.inputs()));
  OutputCollector collector = EW_TRY(OutputCollector::create(
      executor.outputs(), request.wanted, request.samples.count, request.samples.layout.batch));
  const std::vector<Port> promised = executor.outputs();
  std::vector<std::span<const std::byte>> outputs(promised.size());
  for (int64_t inference = 0; inference < request.samples.inferences(); ++inference) {
    for (size_t i = 0; i < executor.inputs().size(); ++i) samples.fill(inference, i, executor.input(i));
    EW_TRY(executor.run({}));
    heartbeat_();
    if (request.wanted.keeps_shapes) return shaped_outputs(executor);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = executor.output(i);
      if (std::ssize(outputs[i]) != promised[i].type.bytes())
        return unsupported("the shape of output '{}' depends on the data", promised[i].name);
    }
    collector.add(outputs);
  }
  return collector.finish();
}

Result<Timings> Engine::handle(const Benchmark& request, const Descriptor& /*file*/) {
  if (!executor_) return device_failure("no plan is loaded");
  return time_runs(*executor_, request.schedule, heartbeat_);
}

}  // namespace edgewise::runner
