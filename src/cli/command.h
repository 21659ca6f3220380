#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/error.h"
#include "cli/flags.h"

namespace edgewise::cli {

class Console;

// The exit statuses that are not errors.
enum class Outcome { kDone = 0, kThresholdMissed = 1 };

class Command {
 public:
  struct Help {
    std::string_view name, summary, example;
  };

  virtual ~Command() = default;

  virtual Help help() const = 0;
  virtual void declare(Flags& flags) = 0;
  virtual Result<Outcome> run(Console& console) = 0;
  // Hears of arguments that were refused, in place of a run. `typed` has those that could be read.
  virtual void on_wrong_usage(const Error& /*error*/) {}
  // Whether all of it loads this machine enough to spoil another process's timing.
  virtual bool is_heavy() const { return false; }

  project::Settings typed;  // the flags that were given
};

// One file defines each, and commands.cpp lists them.
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> init_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> quantize_command();
std::unique_ptr<Command> compile_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> validate_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> package_command();
std::unique_ptr<Command> devices_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> cache_command();
std::unique_ptr<Command> operators_command();
std::unique_ptr<Command> completion_command();
std::unique_ptr<Command> manual_command();
std::vector<std::unique_ptr<Command>> all_commands();

inline constexpr std::string_view kPurpose =
    "edgewise takes a trained network to an edge device and says which version of it to ship.";
inline constexpr std::string_view kJsonHelp = "Print one JSON document in place of text";

struct Invocation {
  Command* command = nullptr;  // null where help or the version was asked for
  std::string help;
  bool json = false;
};

// Fills in the variables that the chosen command declared.
Result<Invocation> parse_arguments(int argc, char** argv, std::span<const std::unique_ptr<Command>> commands);

}  // namespace edgewise::cli
