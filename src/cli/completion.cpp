#include <fmt/format.h>

#include "cli/console.h"
#include "host/shell.h"

namespace edgewise::cli {
namespace {

bool takes_a_value(const Option& flag) { return flag.type != Option::Type::kToggle; }

// A flag that may name a file completes to files, not to its choices.
std::vector<Option> flags_of(const Command& command) {
  std::vector<Option> flags = options_of(command);
  std::erase_if(flags, [](const Option& option) { return option.is_positional(); });
  for (Option& flag : flags) {
    if (flag.file != Option::File::kNone) flag.choices.clear();
  }
  return flags;
}

// zsh's _arguments gives these three a meaning inside a description.
std::string zsh_description(std::string_view text) {
  std::string escaped;
  for (const char c : text)
    escaped += c == '[' || c == ']' || c == ':' ? std::string{'\\', c} : std::string{c};
  return shell_word(escaped);
}

std::string bash_script() {
  std::string names, cases;
  for (const Command& command : commands()) {
    names += fmt::format("{} ", command.name);
    std::string flags;
    for (const Option& flag : flags_of(command)) {
      flags += fmt::format("--{} ", flag.name);
      if (!flag.choices.empty())
        cases += fmt::format("    '{} --{}') words='{}' ;;\n", command.name, flag.name,
                             fmt::join(flag.choices, " "));
    }
    cases +=
        fmt::format("    '{} '*) [[ $2 == -* ]] && words='{}--help --help-all' ;;\n", command.name, flags);
  }
  return fmt::format(R"(_edgewise() {{
  local words=''
  ((COMP_CWORD == 1)) && words='{}--help --version'
  ((COMP_CWORD > 1)) && case "${{COMP_WORDS[1]}} $3" in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _edgewise edgewise
)",
                     names, cases);
}

std::string zsh_script() {
  std::string names, cases;
  for (const Command& command : commands()) {
    names += fmt::format("\n  {}:{}", command.name, shell_word(command.summary));
    cases += fmt::format("  {}) _arguments '*:file:_files'", command.name);
    for (const Option& flag : flags_of(command)) {
      cases += fmt::format(" \\\n    '*--{}['{}']'", flag.name, zsh_description(flag.help));
      if (takes_a_value(flag))
        cases +=
            flag.choices.empty() ? "': :_files'" : fmt::format("': :({})'", fmt::join(flag.choices, " "));
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef edgewise
local -a subcommands=({}
)
if ((CURRENT == 2)); then
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish_script() {
  std::string script;
  for (const Command& command : commands()) {
    script += fmt::format("complete -c edgewise -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          shell_word(command.summary));
    for (const Option& flag : flags_of(command)) {
      const std::string values = !takes_a_value(flag) ? ""
                                 : flag.choices.empty()
                                     ? " -r"
                                     : fmt::format(" -x -a '{}'", fmt::join(flag.choices, " "));
      script += fmt::format("complete -c edgewise -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                            command.name, flag.name, values, shell_word(flag.help));
    }
  }
  return script;
}

}  // namespace

Action completion_command(OptionTable& options) {
  const auto shell = std::make_shared<std::string>();
  options.text({"SHELL", "", "bash, zsh or fish"}, *shell).required();
  return [=](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    if (console.is_json()) return invalid("a script has no form in JSON");
    if (*shell == "bash") return console.write(bash_script());
    if (*shell == "zsh") return console.write(zsh_script());
    if (*shell == "fish") return console.write(fish_script());
    return invalid("there is no script for '{}'", *shell).hint("choose bash, zsh or fish");
  };
}

}  // namespace edgewise::cli
