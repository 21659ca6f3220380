#pragma once

#include "compiler/emit/compile.h"
#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

// Measures how far variants' outputs are from a float graph's, on some samples.
class OutputError {
 public:
  // Takes as many of the batches, evenly spaced, as `mac_budget` allows for one run over them.
  static Result<OutputError> against(const Graph& graph, const CalibrationData& data, double mac_budget,
                                     int threads);

  // The values of the float graph that a variant must have as further outputs: those of the last layers.
  // Decoding can hide their error, as when a detector's scores lie beside its much larger coordinates.
  const ValueIds& probes() const { return probes_; }

  // The error's power over the signal's variance, as a mean over the outputs and the probes. It is the
  // inverse of an SQNR, and the noise of independent causes adds up.
  Result<double> noise_of(const Graph& variant, const CompileOptions& options = {}) const;

 private:
  using Batches = std::vector<std::vector<Tensor>>;

  Batches inputs_, expected_;
  ValueIds probes_;
  std::vector<bool> counts_;  // by output
  int threads_ = 1;
};

}  // namespace edgewise
