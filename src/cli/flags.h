// How a command declares its arguments. CLI11 stays behind this header, because it is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "targets/backends/choices.h"
#include "workflow/config/settings.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace edgewise::cli {

struct Flag {
  std::string names;  // "-o,--output", or "MODEL" for a positional argument
  std::string value;  // what help calls the value
  std::string help;
  bool required = false;
};

// Each method binds a flag to a variable, which keeps its value where the flag is not given.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  // The heading in help of the flags that follow.
  void group(std::string title) { group_ = std::move(title); }

  void toggle(const std::string& names, const std::string& help, bool& value);
  // One that can also be turned off: --name=false.
  void toggle(const std::string& names, const std::string& help, std::optional<bool>& value);
  void text(const Flag& flag, std::string& value);
  // One value each time that the flag is given.
  void repeated(const Flag& flag, std::vector<std::string>& values);
  // Any number of values each time.
  void several(const Flag& flag, std::vector<std::string>& values);
  void comma_list(const Flag& flag, std::vector<std::string>& values);
  void integer(const Flag& flag, std::optional<int64_t>& value, int64_t least, int64_t most = INT64_MAX);
  void number(const Flag& flag, double& value, double least, double most);
  void number(const Flag& flag, std::optional<double>& value, double least, double most);
  void size(const Flag& flag, std::optional<int64_t>& bytes);
  // Each time that it is given, its name and value go to the end of `choices`.
  void choice(const Flag& flag, std::vector<std::pair<std::string, std::string>>& choices);
  void backend_option(const BackendOption& option, BackendChoices& choices);
  // Separated by commas or spaces.
  void numbers(const Flag& flag, std::vector<float>& values);

  // The values that the last flag takes, for a project file. The command checks them too.
  template <class Names>
  void among(const Names& names) {
    for (const auto& name : names) kinds_.back().choices.emplace_back(name);
  }

  // What a function declares, and the same with settings in place of arguments. An error names its setting's
  // place.
  using Declare = std::function<void(Flags&)>;
  static std::vector<project::FlagKind> kinds_of(const Declare& declare);
  static std::vector<project::FlagKind> operands_of(const Declare& declare);
  static Result<void> apply(const project::Settings& settings, const Declare& declare);

 private:
  using Type = project::FlagKind::Type;

  void record(const CLI::Option& option, const std::string& value, Type type);
  void take_number(const Flag& flag, const std::function<void(double)>& store, double least, double most);
  CLI::Option* describe(CLI::Option* option, const Flag& flag, Type type);

  CLI::App& command_;
  std::string group_ = "Options";
  std::vector<project::FlagKind> kinds_, operands_;
};

}  // namespace edgewise::cli
