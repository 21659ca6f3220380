// The validate step: compares an artifact's outputs with those of a reference.
#pragma once

#include "evaluation/inference/data_loader.h"
#include "evaluation/validation/validate.h"
#include "workflow/results/records.h"

namespace edgewise {

// A graph, or else the file of a compiled plan.
struct GraphOrPlan {
  const Graph* graph = nullptr;
  FileBytes plan;

  Result<Plan> unoptimized_plan() const;
  Result<Precision> precision() const;
};

// The network without graph optimizations, in this process. A self-check tests the SIMD kernels, so its
// reference runs on scalar kernels.
Result<Reference> network_reference(const GraphOrPlan& network, const std::vector<Port>& inputs,
                                    const std::vector<Port>& outputs, bool is_self_check);
// Keeps the outputs for the next variant, up to a limit on memory. Several threads may use the result.
Reference memoized(Reference reference);

struct ValidateArgs {
  const Artifact& artifact;
  GraphOrPlan network;  // that the artifact was compiled from
  const Reference& reference;
  const TestInputs& inputs;
  const Thresholds& thresholds;  // as given; the coarsest precision on either side decides the rest
};

struct ValidationOutcome {
  Precision precision;
  Thresholds thresholds;
  Validation validation;
};

Result<ValidationOutcome> validate(const Target& target, const ValidateArgs& args, const Progress& progress);

// For each output, how many values are NaN or infinite over all the samples with fp16 storage. One sample in
// thousands may overflow, and a score on a CPU that widens fp16 does not show it.
Result<std::vector<int64_t>> count_fp16_overflows(const Graph& variant, const DataLoader& loader,
                                                  const Progress& progress);
void add_fp16_overflows(std::span<const int64_t> counts, int64_t samples, Validation& validation);

// Integer steps give the same bits everywhere, so `host` can stand for every device.
Result<std::vector<LayerError>> layer_errors(const Graph& variant, const Graph& reference,
                                             TestInputs test_inputs, Target host, const Progress& progress);

}  // namespace edgewise
