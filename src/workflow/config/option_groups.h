// Every option that a sweep takes is declared once, in one of these groups. Single commands add the groups
// that they need.
#pragma once

#include "workflow/config/config.h"

namespace edgewise {

void add_model_options(OptionTable& table, ModelConfig& model);
void add_preprocess_options(OptionTable& table, PreprocessOptions& preprocess);
// The data, its preprocessing, and each task's own options.
void add_scoring_options(OptionTable& table, ScoringOptions& scoring);
// With the accuracy budget, which `auto` searches for.
void add_quantize_options(OptionTable& table, Config& config);
void add_validation_options(OptionTable& table, Config& config);
void add_timing_options(OptionTable& table, TimingConfig& timing);
// --device and --backend, with the options of all back ends and devices.
void add_target_options(OptionTable& table, TargetConfig& target);
void add_backend_options(OptionTable& table, std::span<const BackendOption> options,
                         BackendOptionValues& flags);
void add_device_options(OptionTable& table, DeviceOptionValues& flags);

// Every group, and the sweep's own options.
void add_sweep_options(OptionTable& table, Config& config);
// The same table, to look options up in.
const OptionTable& sweep_options();

}  // namespace edgewise
