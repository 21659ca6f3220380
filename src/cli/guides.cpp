// The commands that describe the others, from the same declarations as their help.
#include "cli/guides.h"

#include "cli/console.h"

namespace edgewise::cli {
namespace {

std::vector<CommandGuide> command_guides() {
  std::vector<CommandGuide> guides;
  for (const std::unique_ptr<Command>& command : all_commands()) {
    bool json = false;
    const auto declare = [&](Flags& flags) {
      flags.toggle("--json", std::string(kJsonHelp), json);
      command->declare(flags);
    };
    const auto [name, summary, example] = command->help();
    guides.push_back({name, summary, example, Flags::operands_of(declare), Flags::kinds_of(declare)});
  }
  return guides;
}

class CompletionCommand : public Command {
 public:
  Help help() const override {
    return {"completion", "Print a shell's completion script",
            "edgewise completion bash > ~/.local/share/bash-completion/completions/edgewise"};
  }

  void declare(Flags& flags) override { flags.text({"SHELL", "", "bash, zsh or fish", true}, shell_); }

  Result<Outcome> run(Console& console) override {
    if (console.is_json()) return invalid("a script has no form in JSON");
    return console.write(EW_TRY(completion_script(shell_, command_guides())));
  }

 private:
  std::string shell_;
};

class ManualCommand : public Command {
 public:
  Help help() const override { return {"manual", "Print the manual page", "edgewise manual | man -l -"}; }

  void declare(Flags& /*flags*/) override {}

  Result<Outcome> run(Console& console) override {
    if (console.is_json()) return invalid("a manual page has no form in JSON");
    return console.write(manual_page(kPurpose, command_guides()));
  }
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }
std::unique_ptr<Command> manual_command() { return std::make_unique<ManualCommand>(); }

}  // namespace edgewise::cli
