#pragma once

#include "evaluation/validation/layers.h"

namespace edgewise {

struct OutputCheck {
  Port port;
  // Over all inferences.
  Similarity similarity;
  ChannelSummary channels;
  double min_channel_sqnr = 0;
  Estimate margin_db;  // see Thresholds::margin_of(). Its interval is over the inferences
  std::vector<std::string> misses;
  bool is_of_emulated_fp16 =
      false;  // the output passed as it ran, and these are its figures with float16 storage
};

struct Validation {
  int64_t samples = 0;
  bool is_on_noise = false;
  std::vector<OutputCheck> outputs;
  int64_t distinct_inferences = 0;

  bool passed() const;
  // Whether more samples like these would be unlikely to fail it. Noise confirms nothing, and nor do a few
  // inputs, however often they are repeated.
  bool is_confirmed() const;
  // About how many would confirm it. Empty where that is not known.
  std::optional<int64_t> samples_needed() const;
};

struct ValidationJob {
  const Artifact& artifact;
  // What most CPUs widen to float32 may overflow on one that does not. If the artifact has float16, this is
  // its plan with that storage emulated, which must pass too.
  const std::optional<Plan>& emulated_fp16;
  const Reference& reference;
  const TestInputs& test_inputs;
  Thresholds thresholds;  // completed
};

Result<Validation> validate_outputs(const Target& target, const ValidationJob& job, const Progress& progress);

// Empty unless the model computes in float16.
Result<std::optional<Plan>> plan_with_emulated_fp16(const Graph& graph);

}  // namespace edgewise
