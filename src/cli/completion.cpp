#include <fmt/format.h>

#include "cli/guides.h"

namespace edgewise {
namespace {

bool takes_a_value(const project::FlagKind& flag) { return flag.type != project::FlagKind::Type::kToggle; }

// In single quotes, with a backslash before each of `special`.
std::string shell_word(std::string_view text, std::string_view special = "") {
  std::string word = "'";
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) word += '\\';
    word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  }
  return word + "'";
}

std::string bash_script(std::span<const CommandGuide> commands) {
  std::string names, cases;
  for (const CommandGuide& command : commands) {
    names += fmt::format("{} ", command.name);
    std::string flags;
    for (const project::FlagKind& flag : command.flags) {
      flags += fmt::format("--{} ", flag.flag);
      if (!flag.choices.empty())
        cases += fmt::format("    '{} --{}') words='{}' ;;\n", command.name, flag.flag,
                             fmt::join(flag.choices, " "));
    }
    cases += fmt::format("    '{} '*) [[ $2 == -* ]] && words='{}--help' ;;\n", command.name, flags);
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

std::string zsh_script(std::span<const CommandGuide> commands) {
  std::string names, cases;
  for (const CommandGuide& command : commands) {
    names += fmt::format("\n  {}:{}", command.name, shell_word(command.summary));
    cases += fmt::format("  {}) _arguments '*:file:_files'", command.name);
    for (const project::FlagKind& flag : command.flags) {
      cases += fmt::format(" \\\n    '*--{}['{}']'", flag.flag, shell_word(flag.help, "[]:"));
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

std::string fish_script(std::span<const CommandGuide> commands) {
  std::string script;
  for (const CommandGuide& command : commands) {
    script += fmt::format("complete -c edgewise -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          shell_word(command.summary));
    for (const project::FlagKind& flag : command.flags) {
      const std::string values = !takes_a_value(flag) ? ""
                                 : flag.choices.empty()
                                     ? " -r"
                                     : fmt::format(" -x -a '{}'", fmt::join(flag.choices, " "));
      script += fmt::format("complete -c edgewise -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                            command.name, flag.flag, values, shell_word(flag.help));
    }
  }
  return script;
}

}  // namespace

Result<std::string> completion_script(std::string_view shell, std::span<const CommandGuide> commands) {
  if (shell == "bash") return bash_script(commands);
  if (shell == "zsh") return zsh_script(commands);
  if (shell == "fish") return fish_script(commands);
  return invalid("there is no script for '{}'", shell).hint("choose bash, zsh or fish");
}

}  // namespace edgewise
