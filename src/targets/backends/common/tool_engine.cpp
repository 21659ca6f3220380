#include "targets/backends/common/tool_engine.h"

#include <cmath>
#include <numeric>

namespace edgewise {
namespace {

// Evenly. `seconds` has one for each round at least.
std::vector<runner::Round> in_rounds(const std::vector<double>& seconds, int64_t rounds) {
  std::vector<runner::Round> all(rounds);
  for (int64_t i = 0; i < std::ssize(seconds); ++i) {
    runner::Round& round = all[i * rounds / std::ssize(seconds)];
    round.run_seconds.push_back(seconds[i]);
    round.seconds += seconds[i];
    ++round.runs;
  }
  return all;
}

}  // namespace

void enter_profile(const TimedSteps& steps, runner::Loaded& loaded, runner::Timings& timings) {
  loaded.steps.clear();
  for (const TimedStep& one : steps) {
    loaded.steps.push_back(one.step);
    timings.step_seconds.push_back(one.seconds);
  }
}

Awaited<runner::Outputs> joined_outputs(std::vector<Awaited<runner::Outputs>> parts) {
  return [parts = std::move(parts)]() -> Result<runner::Outputs> {
    runner::Outputs whole;
    std::vector<Bytes> rows;
    TensorTypes types;
    for (const Awaited<runner::Outputs>& awaited : parts) {
      const runner::Outputs part = EW_TRY(awaited());
      whole.candidates.insert(whole.candidates.end(), part.candidates.begin(), part.candidates.end());
      rows.resize(part.tensors.size());
      for (size_t i = 0; i < rows.size(); ++i) {
        const Tensor& tensor = part.tensors[i];
        if (i == types.size()) types.push_back({tensor.dtype(), {0, tensor.shape()[1]}});
        types[i].shape[0] += tensor.shape()[0];
        rows[i].insert(rows[i].end(), tensor.bytes().begin(), tensor.bytes().end());
      }
    }
    for (size_t i = 0; i < rows.size(); ++i)
      std::ranges::copy(rows[i], whole.tensors.emplace_back(types[i]).bytes().begin());
    return whole;
  };
}

ToolEngine::ToolEngine(std::unique_ptr<RemoteFolder> bench, Tool tool, const Artifact& artifact)
    : bench_(std::move(bench)), tool_(std::move(tool)), inputs_(artifact.inputs), outputs_(artifact.outputs) {
  loaded_.seconds = NAN;
}

int64_t RawFileEngine::most_inferences() const {
  constexpr int64_t kMostBytes = 128 << 20, kMost = 1000;
  int64_t bytes = 1;
  for (const std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (const Port& port : *ports) bytes += port.type.bytes();
  }
  return takes_lists() ? std::clamp<int64_t>(kMostBytes / bytes, 1, kMost) : 1;
}

Awaited<runner::Outputs> RawFileEngine::start(const runner::Samples& samples,
                                              std::span<const std::byte> /*bytes*/,
                                              const runner::Wanted& wanted) {
  const int64_t batch = samples.layout.batch;
  std::vector<Awaited<runner::Outputs>> parts;
  for (int64_t first = 0; first < samples.inferences(); first += most_inferences()) {
    const int64_t inferences = std::min(most_inferences(), samples.inferences() - first),
                  count = std::min(inferences * batch, samples.count - first * batch);
    const Call call = call_for(inferences);
    const auto staged = bench_->post(runner::Stage{0, call.files, inputs_, call.inputs, samples, first});
    const auto ran = bench_->run(tool_, call.arguments);
    const auto gathered = bench_->post_for_outputs(
        runner::Gather{0, outputs_, call.outputs, count, batch, wanted}, outputs_, count, batch);
    parts.emplace_back([staged, ran, gathered, tool = tool_]() -> Result<runner::Outputs> {
      EW_TRY(staged());
      const runner::Executed run = EW_TRY(ran());
      return tool.blame(gathered(), run);
    });
  }
  return joined_outputs(std::move(parts));
}

Result<runner::Executed> ToolEngine::run_on_noise(const Call& call, double added_seconds) const {
  EW_TRY(bench_->post(
      runner::Stage{0, call.files, call.inputs.empty() ? std::vector<Port>() : inputs_, call.inputs})());
  return bench_->run(tool_, call.arguments, added_seconds)();
}

Awaited<runner::Timings> ToolEngine::start(const runner::Schedule& schedule) {
  return [this, schedule] { return follow(schedule); };
}

// A process's start would be a pause, so the rounds are parts of as few processes as will do.
Result<runner::Timings> ToolEngine::follow(const runner::Schedule& schedule) {
  if (schedule.rounds == 0 || schedule.is_concurrent)
    return invalid("{} cannot be timed with --concurrent", tool_.name());
  runner::Timings timings{.first_run_seconds = NAN};
  Lack lack{schedule.warmup_runs, schedule.rounds * schedule.least_runs,
            static_cast<double>(schedule.rounds) * schedule.least_seconds};
  std::vector<double> seconds;
  runner::Reading after;
  while (lack.runs > 0 || lack.seconds > 0) {
    const Lap lap =
        EW_TRY(time({lack.warmup_runs, std::max<int64_t>(lack.runs, 1), std::max(lack.seconds, 0.0)}));
    const auto is_time = [](double one) { return one > 0 && runner::is_duration(one); };
    if (lap.seconds.empty() || !std::ranges::all_of(lap.seconds, is_time))
      return tool_.blame(
          device_failure("it gave {}", lap.seconds.empty() ? "no time" : "a time that cannot be one"),
          lap.run);
    if (seconds.empty()) {
      timings.before = lap.run.before;
      timings.first_run_seconds = lap.first_run_seconds.value_or(NAN);
      loaded_.seconds = lap.load_seconds.value_or(NAN);
    }
    after = lap.run.after;
    timings.peak_rss_bytes = std::max(timings.peak_rss_bytes, lap.run.peak_rss_bytes);
    seconds.insert(seconds.end(), lap.seconds.begin(), lap.seconds.end());
    lack.runs -= std::ssize(lap.seconds);
    lack.seconds -= lap.run.seconds;
  }
  timings.rounds = in_rounds(seconds, schedule.rounds);
  // The clock has fallen to idle by the time that a process has ended.
  timings.before.megahertz = after.megahertz = std::nullopt;
  timings.rounds.back().after = after;
  const double mean =
      std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(seconds.size());
  if (schedule.profile) enter_profile(EW_TRY(profile(mean)), loaded_, timings);
  return timings;
}

}  // namespace edgewise
