#include "runner/timing.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>

namespace edgewise::runner {
namespace {

// Floats and bytes get noise, as real data would be. Wider integers are usually indices or lengths, for which
// zero is the one safe value.
void fill_with_noise(std::span<std::byte> input, DType dtype) {
  std::minstd_rand random(1);
  const int64_t size = size_of(dtype);
  for (size_t offset = 0; offset < input.size(); offset += size) {
    const auto level = static_cast<float>(random() % 256);
    float value = 0;
    if (is_float(dtype)) value = (level - 127.5f) / 128;
    if (size == 1) value = level;
    convert(&value, DType::kFloat32, &input[offset], dtype, 1);
  }
}

// getrusage() would not do: its peak is inherited from the process that started this one.
Result<int64_t> peak_rss_bytes() {
  constexpr std::string_view kKey = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kKey)) return std::strtoll(line.c_str() + kKey.size(), nullptr, 10) * 1024;
  }
  return device_failure("/proc/self/status does not give the peak memory");
}

Result<double> time_run(Session& session) {
  const Stopwatch run;
  EW_TRY(session.run());
  return run.seconds();
}

Result<std::vector<double>> time_steps(Session& session, size_t runs) {
  std::vector<double> seconds(session.steps().size());
  for (size_t run = 0; run < runs; ++run) EW_TRY(session.run(seconds));
  for (double& step : seconds) step /= static_cast<double>(runs);
  return seconds;
}

}  // namespace

Result<Timings> time_session(Session& session, const Benchmark& request) {
  for (size_t i = 0; i < session.inputs().size(); ++i) {
    fill_with_noise(session.input(i), session.inputs()[i].type.dtype);
  }
  Timings timings;
  timings.first_run_seconds = EW_TRY(time_run(session));
  for (int64_t run = 1; run < request.warmup_runs; ++run) EW_TRY(session.run());
  // Runs allocate nothing, so the peak has been reached, and the list of times must not add to it.
  timings.peak_rss_bytes = EW_TRY(peak_rss_bytes());

  const Stopwatch all;
  for (int64_t run = 1; run <= kMaxRuns; ++run) {
    timings.run_seconds.push_back(EW_TRY(time_run(session)));
    if (run >= request.least_runs && all.seconds() >= request.least_seconds) break;
  }
  if (request.profile) timings.step_seconds = EW_TRY(time_steps(session, timings.run_seconds.size()));
  return timings;
}

}  // namespace edgewise::runner
