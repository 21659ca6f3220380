// Reads what vendors' programs write. Whatever does not parse whole is an error.
#pragma once

#include "targets/backends/common/tool_engine.h"

namespace edgewise {

// The number after the first `label` in a log.
std::optional<double> number_after(std::string_view label, std::string_view log);

// ONNX Runtime's trace: each node's median, with its provider as its kernel.
Result<TimedSteps> read_onnxruntime_profile(std::string_view json);

// trtexec's --exportTimes, as the seconds from the start of an input's copy to the end of the outputs'.
Result<std::vector<double>> read_trtexec_times(std::string_view json);
// Its --exportProfile.
Result<TimedSteps> read_trtexec_profile(std::string_view text);

// The CSV of qnn-profile-viewer, or of the QNN plugin.
struct QnnProfile {
  std::vector<double> run_seconds;  // as qnn-net-run saw them
  std::optional<double> load_seconds;
  TimedSteps cycles;  // each node's, summed over the runs, in place of seconds

  static Result<QnnProfile> read(std::string_view csv);
  // The accelerator counts cycles, so each node gets that share of a run.
  TimedSteps shares_of(double seconds) const;
};

// nvdla_runtime's output.dimg, as float32. `scale` is that of an int8 level, or 0 for float16.
Result<Tensor> read_dimg(std::string_view file, const Shape& shape, float scale);

}  // namespace edgewise
