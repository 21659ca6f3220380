// The single commands. Each is a small sweep: it takes its part of the configuration, and runs the same
// steps.
#pragma once

#include "workflow/config/config.h"
#include "workflow/results/commands.h"
#include "workflow/steps/step.h"

namespace edgewise {

struct ModelCommand {
  Config config;
  std::string model;  // a path or a URL
};

struct QuantizeCommand : ModelCommand {
  std::string recipe;
  Path output, saved_calibration;
};
Result<QuantizeResults> run_quantize(QuantizeCommand command, const Observer& observer);

struct CompileCommand : ModelCommand {
  Path output;
};
Result<CompileResults> run_compile(const CompileCommand& command, const Observer& observer);

struct RunCommand : ModelCommand {
  std::vector<std::string> inputs;
  Path folder;
};
Result<RunResults> run_once(const RunCommand& command, const Observer& observer);

// `validate`, `eval` and `bench` never take their measurements from the cache, since the user may be asking
// about the device as it is now.

struct ValidateCommand : ModelCommand {
  std::string against;
  std::vector<std::string> inputs;
  bool checks_layers = false;
};
Result<ValidationResults> run_validate(const ValidateCommand& command, const Observer& observer);

struct EvalCommand : ModelCommand {
  std::string against;
  Path predictions_file, saved_predictions;
  bool shows_classes = false;
};
Result<ResultList<EvalResults>> run_eval(const EvalCommand& command, const Observer& observer);
Result<PredictionsFileResults> run_eval_on_file(const EvalCommand& command);

inline constexpr double kConcurrentSeconds = 10;
struct BenchCommand {
  Config config;
  std::vector<std::string> models;
  bool profiles = false, is_concurrent = false;
};
Result<ResultList<BenchResults>> run_bench(const BenchCommand& command, const Observer& observer);

struct DevicesCommand {
  TargetConfig target;
  Path cache_folder;
  bool cleans = false;
};
Result<DeviceList> run_devices(const DevicesCommand& command, const Observer& observer);

// `workbook_library` is the file that writes .xlsx.
Result<Readiness> run_doctor(const TargetConfig& target, const char* workbook_library,
                             const Observer& observer);

}  // namespace edgewise
