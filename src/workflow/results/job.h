#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "base/file.h"

namespace edgewise {

// kConvert to kSend form a chain. kValidate, kEvaluate and kBenchmark each depend on that chain.
enum class Stage { kConvert, kCalibrate, kQuantize, kCompile, kSend, kValidate, kEvaluate, kBenchmark };

inline std::span<const std::string_view> names_of(Stage /*unused*/) {
  static constexpr std::string_view kNames[] = {"convert", "calibrate", "quantize", "compile",
                                                "send",    "validate",  "evaluate", "benchmark"};
  return kNames;
}

// A job is skipped where one that it needs has failed.
enum class JobStatus { kPending, kCached, kDone, kFailed, kSkipped };

inline std::span<const std::string_view> names_of(JobStatus /*unused*/) {
  static constexpr std::string_view kNames[] = {"pending", "cached", "done", "failed", "skipped"};
  return kNames;
}

struct Job {
  Stage stage;
  std::string model, recipe, device, backend;  // empty where it serves them all
  bool is_optional = false;                    // its failure is a note, and stops nothing
  bool is_filtered_out = false;                // by the filter, so its result counts only if the cache has it

  JobStatus status = JobStatus::kPending;
  std::optional<Error> failure;  // its own, or that of a job that it needs
  double seconds = 0;
  Path log;
  std::set<std::string> nodes;  // of a cluster, that did some of it

  bool is_pending() const { return status == JobStatus::kPending; }
  bool should_run() const { return is_pending() && !is_filtered_out; }
  bool has_result() const { return status == JobStatus::kCached || status == JobStatus::kDone; }
};

}  // namespace edgewise
