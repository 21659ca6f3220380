#pragma once

#include "evaluation/validation/layers.h"

namespace edgewise {

// One output, compared with the reference's over all inferences.
struct OutputCheck {
  Port port;
  Similarity similarity;
  double sqnr_db = NAN;  // the similarity's, which JSON cannot restore
  ChannelSummary channels;
  double min_channel_sqnr = 0;
  Estimate margin_db;                      // see Thresholds::margin_of(). The interval is over the inferences
  std::vector<std::string> failed_checks;  // the thresholds that it misses, in words
  // The output passed on the device, and the numbers here are from a run with float16 storage emulated.
  bool is_of_emulated_fp16 = false;

  void fields(RecordVisitor& visit);
};

struct Validation {
  int64_t samples = 0;
  bool uses_random_inputs = false;
  std::vector<OutputCheck> outputs;
  int64_t distinct_inferences = 0;

  bool passed() const;
  // Whether more samples of the same kind would be unlikely to fail. Noise confirms nothing, and nor do a few
  // inputs, however often they are repeated.
  bool is_confirmed() const;
  // About how many samples would confirm the result. Empty where that is not known.
  std::optional<int64_t> samples_needed() const;
  // The lowest SQNR of any output, with or without its channels' means.
  std::optional<double> worst_sqnr_db() const;

  void fields(RecordVisitor& visit);
};

struct ComparisonArgs {
  const Artifact& artifact;
  // Most CPUs widen float16 to float32, which hides an overflow. If the artifact has float16, this is its
  // plan with float16 storage emulated, which must pass too.
  const std::optional<Plan>& emulated_fp16;
  const Reference& reference;
  const TestInputs& test_inputs;
  Thresholds thresholds;  // see Thresholds::with_defaults()
};

Result<Validation> validate_outputs(const Target& target, const ComparisonArgs& args,
                                    const Progress& progress);

// Empty unless the model computes in float16.
Result<std::optional<Plan>> plan_with_emulated_fp16(const Graph& graph);

}  // namespace edgewise
