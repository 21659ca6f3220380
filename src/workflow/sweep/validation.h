// Validation of a variant against the float model that it was made from.
#pragma once

#include <map>
#include <mutex>

#include "workflow/results/records.h"

namespace edgewise {

// The unoptimised float graph on this machine, for some inputs. Several threads may use it.
class FloatReference {
 public:
  static Result<std::shared_ptr<FloatReference>> of(const Graph& graph, TestInputs test_inputs);

  // `variant` is the graph that the artifact was built from. The thresholds need not be completed.
  Result<Validation> validate(const Target& target, const Artifact& artifact, const Graph& variant,
                              const Thresholds& thresholds, const Progress& progress);

 private:
  Result<std::vector<Tensor>> outputs_for(int64_t inference, std::span<const Tensor> inputs);

  Reference plan_;
  TestInputs test_inputs_;
  std::mutex mutex_;
  std::map<int64_t, std::vector<Tensor>> kept_;  // for the next variant, up to a limit on memory
  int64_t kept_bytes_ = 0;
};

// For each output of a plan with float16 emulated, how many values are NaN or infinite over all the samples.
// One sample in thousands may overflow, and a score with widened arithmetic does not show it.
Result<std::vector<int64_t>> count_fp16_overflows(Plan emulated, const DataLoader& loader,
                                                  const Progress& progress);
void add_fp16_overflows(std::span<const int64_t> counts, int64_t samples, Validation& validation);

// Integer steps give the same bits everywhere, so `host` can stand for every device.
Result<std::vector<LayerError>> layer_errors(const Graph& variant, const Graph& reference,
                                             TestInputs test_inputs, Target host, const Progress& progress);

}  // namespace edgewise
