#include "targets/backends/common/tool_engine.h"

#include <cmath>
#include <numeric>

namespace edgewise {
namespace {

// Splits the runs evenly. There is at least one run for each round.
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

ToolEngine::ToolEngine(Tool tool, const Artifact& artifact)
    : tool_(std::move(tool)), inputs_(artifact.inputs), outputs_(artifact.outputs) {
  loaded_.seconds = NAN;
}

Result<std::unique_ptr<Engine>> ToolEngine::load(std::unique_ptr<ToolEngine> engine, Connection& link,
                                                 const std::string& name, const FileBytes& file,
                                                 std::span<const Path> other_files) {
  engine->folder_ = EW_TRY(EngineHandle::with_folder(link));
  for (const Path& other : other_files)
    EW_TRY(engine->folder_->put(other.filename(), EW_TRY(FileBytes::open(other)), Blob::Kind::kRunner));
  EW_TRY(engine->folder_->put(name, file));
  return std::unique_ptr<Engine>(std::move(engine));
}

int64_t ToolEngine::max_inferences() const {
  constexpr int64_t kMaxBytes = 128 << 20, kMaxInferences = 1000;
  int64_t bytes = 1;
  for (const std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (const Port& port : *ports) bytes += port.type.bytes();
  }
  return takes_lists() ? std::clamp<int64_t>(kMaxBytes / bytes, 1, kMaxInferences) : 1;
}

Awaited<runner::Outputs> ToolEngine::start(const runner::Samples& samples,
                                           std::span<const std::byte> /*bytes*/,
                                           const runner::OutputSelection& wanted) {
  const int64_t batch = samples.layout.batch;
  std::vector<Awaited<runner::Outputs>> parts;
  for (int64_t first = 0; first < samples.inferences(); first += max_inferences()) {
    const int64_t inferences = std::min(max_inferences(), samples.inferences() - first),
                  count = std::min(inferences * batch, samples.count - first * batch);
    const Invocation invocation = invocation_for(inferences);
    const auto staged =
        folder_->post(runner::Stage{0, invocation.files, inputs_, invocation.inputs, samples, first});
    const auto ran = tool_.run(*folder_, invocation.arguments);
    const auto gathered = folder_->post_for_outputs(
        runner::Gather{0, outputs_, invocation.outputs, count, batch, wanted}, outputs_, count, batch);
    parts.emplace_back([staged, ran, gathered, tool = tool_]() -> Result<runner::Outputs> {
      EW_TRY(staged());
      const runner::Executed run = EW_TRY(ran());
      return tool.annotate(gathered(), run);
    });
  }
  return joined_outputs(std::move(parts));
}

Result<runner::Executed> ToolEngine::run_on_noise(const Invocation& invocation, double added_seconds) const {
  EW_TRY(folder_->post(runner::Stage{
      0, invocation.files, invocation.inputs.empty() ? std::vector<Port>() : inputs_, invocation.inputs})());
  return tool_.run(*folder_, invocation.arguments, added_seconds)();
}

Awaited<runner::Timings> ToolEngine::start(const runner::Schedule& schedule) {
  return [this, schedule] { return measure(schedule); };
}

// Starting a process is a pause, so the rounds come from as few processes as possible.
Result<runner::Timings> ToolEngine::measure(const runner::Schedule& schedule) {
  if (schedule.rounds == 0 || schedule.is_concurrent)
    return invalid("{} cannot be timed with --concurrent", tool_.name());
  runner::Timings timings{.first_run_seconds = NAN};
  Remaining remaining{schedule.warmup_runs, schedule.rounds * schedule.min_runs,
                      static_cast<double>(schedule.rounds) * schedule.min_seconds};
  std::vector<double> seconds;
  runner::SensorReading after;
  while (remaining.runs > 0 || remaining.seconds > 0) {
    const Measurement measured = EW_TRY(time(
        {remaining.warmup_runs, std::max<int64_t>(remaining.runs, 1), std::max(remaining.seconds, 0.0)}));
    const auto is_time = [](double one) { return one > 0 && runner::is_duration(one); };
    if (measured.seconds.empty() || !std::ranges::all_of(measured.seconds, is_time))
      return tool_.annotate(
          device_failure("it gave {}", measured.seconds.empty() ? "no time" : "an impossible time"),
          measured.run);
    if (seconds.empty()) {
      timings.before = measured.run.before;
      timings.first_run_seconds = measured.first_run_seconds.value_or(NAN);
      loaded_.seconds = measured.load_seconds.value_or(NAN);
    }
    after = measured.run.after;
    timings.peak_rss_bytes = std::max(timings.peak_rss_bytes, measured.run.peak_rss_bytes);
    seconds.insert(seconds.end(), measured.seconds.begin(), measured.seconds.end());
    remaining.runs -= std::ssize(measured.seconds);
    remaining.seconds -= measured.run.seconds;
  }
  timings.rounds = in_rounds(seconds, schedule.rounds);
  // The clock has fallen to idle by the time that a process has ended.
  timings.before.megahertz = after.megahertz = std::nullopt;
  timings.rounds.back().after = after;
  const double mean =
      std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(seconds.size());
  if (schedule.profile) set_profile(EW_TRY(profile(mean)), loaded_, timings);
  return timings;
}

}  // namespace edgewise
