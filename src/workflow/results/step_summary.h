// A step of a sweep, as results and logs show it. JSON calls a step a "job", and its kind a "stage".
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "base/file.h"

namespace edgewise {

// kImport to kSend form a chain. kValidate, kEvaluate and kBenchmark each depend on that chain.
enum class StepKind { kImport, kCalibrate, kQuantize, kCompile, kSend, kValidate, kEvaluate, kBenchmark };

inline std::span<const std::string_view> names_of(StepKind /*unused*/) {
  static constexpr std::string_view kNames[] = {"convert", "calibrate", "quantize", "compile",
                                                "send",    "validate",  "evaluate", "benchmark"};
  return kNames;
}

// A step is skipped if a step that it depends on has failed.
enum class StepStatus { kPending, kCached, kDone, kFailed, kSkipped };

inline std::span<const std::string_view> names_of(StepStatus /*unused*/) {
  static constexpr std::string_view kNames[] = {"pending", "cached", "done", "failed", "skipped"};
  return kNames;
}

struct StepSummary {
  StepKind kind;
  std::string model, recipe, device, backend;  // each is empty if the step is shared among them
  bool is_optional = false;                    // a failure becomes a note, and skips no step
  bool is_filtered_out = false;                // by --only, so the step can only be cached

  StepStatus status = StepStatus::kPending;
  std::optional<Error> failure;  // of this step, or of a step that it depends on
  double seconds = 0;
  Path log;
  std::set<std::string> nodes;  // the cluster's nodes that worked on the step

  bool is_pending() const { return status == StepStatus::kPending; }
  bool should_run() const { return is_pending() && !is_filtered_out; }
  bool has_result() const { return status == StepStatus::kCached || status == StepStatus::kDone; }
};

}  // namespace edgewise
