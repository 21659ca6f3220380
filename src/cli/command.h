// A command declares its options, calls the workflow, and prints the results.
#pragma once

#include "host/options.h"

namespace edgewise::cli {

class Console;

// The exit statuses that are not errors.
enum class Outcome { kDone = 0, kThresholdMissed = 1 };
inline Outcome outcome_if(bool is_met) { return is_met ? Outcome::kDone : Outcome::kThresholdMissed; }

// Runs a command once its options' variables are set. It owns those variables.
using Action = std::function<Result<Outcome>(Console& console, const Settings& flags)>;

struct Command {
  std::string_view name, summary, example;
  Action (*declare)(OptionTable& options);
  bool loads_host = false;  // the command loads this machine enough to spoil another process's timing
  // Called on a usage error, with the flags that could be read.
  void (*on_usage_error)(const Settings& flags, const Error& error) = nullptr;
};

std::span<const Command> commands();

// Adds --json, which every command takes, and then the command's own options.
Action declare_command(const Command& command, OptionTable& options, bool& json);

// For shells and `man`. The options are not bound to live variables, so they must not be applied.
std::vector<Option> options_of(const Command& command);

inline constexpr std::string_view kPurpose =
    "edgewise takes a trained network to an edge device and says which version of it to ship.";

// sweep.cpp
Action sweep_command(OptionTable& options);
void on_sweep_usage_error(const Settings& flags, const Error& error);
// model_commands.cpp
Action quantize_command(OptionTable& options);
Action compile_command(OptionTable& options);
Action run_command(OptionTable& options);
Action validate_command(OptionTable& options);
Action eval_command(OptionTable& options);
Action bench_command(OptionTable& options);
// results_commands.cpp
Action report_command(OptionTable& options);
Action compare_command(OptionTable& options);
Action package_command(OptionTable& options);
// system_commands.cpp
Action init_command(OptionTable& options);
Action devices_command(OptionTable& options);
Action doctor_command(OptionTable& options);
Action cache_command(OptionTable& options);
Action operators_command(OptionTable& options);
// inspect.cpp, completion.cpp and manual.cpp
Action inspect_command(OptionTable& options);
Action completion_command(OptionTable& options);
Action manual_command(OptionTable& options);

}  // namespace edgewise::cli
