// The one file that includes CLI11.
#include "cli/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/text.h"
#include "cli/command.h"
#include "cli/values.h"

namespace edgewise::cli {
namespace {

using Values = std::vector<std::string>;

// Refuses a value that `accepts` does not, saying what was expected.
CLI::Validator expecting(const std::string& expected,
                         const std::function<bool(const std::string&)>& accepts) {
  const auto complaint = [=](const std::string& text) {
    return accepts(text) ? "" : fmt::format("expected {}, got '{}'", expected, text);
  };
  return {complaint, ""};
}

template <class Number>
CLI::Validator within(const std::string& expected, Number least, Number most) {
  return expecting(expected, [=](const std::string& text) {
    const std::optional<Number> number = parse_number<Number>(text);
    return number && *number >= least && *number <= most;
  });
}

CLI::Option* add_values(CLI::App& command, const Flag& flag,
                        const std::function<void(const std::string&)>& take) {
  const auto take_all = [take](const Values& texts) {
    for (const std::string& text : texts) take(text);
    return true;
  };
  return command.add_option(flag.names, CLI::callback_t(take_all), flag.help);
}

project::Settings typed_flags(const CLI::App& command) {
  project::Settings typed;
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() > 0 && !option->get_lnames().empty())
      typed.push_back({option->get_lnames()[0], option->results()});
  }
  return typed;
}

Error usage_error(const CLI::App& program, const std::string& cause) {
  const auto chosen = program.get_subcommands();
  return invalid("{}", cause)
      .hint("see edgewise {}--help", chosen.empty() ? "" : chosen[0]->get_name() + " ");
}

}  // namespace

void Flags::record(const CLI::Option& option, const std::string& value, Type type) {
  if (option.get_lnames().empty())
    return operands_.push_back({option.get_name(true), value, option.get_description(), type});
  kinds_.push_back({option.get_lnames()[0], value, option.get_description(), type});
  if (!option.get_snames().empty()) kinds_.back().letter = option.get_snames()[0];
}

CLI::Option* Flags::describe(CLI::Option* option, const Flag& flag, Type type) {
  record(*option, flag.value, type);
  option->type_name(flag.value);  // for errors; help shows the option text
  option->option_text(flag.value + (flag.required ? " (required)" : ""))
      ->required(flag.required)
      ->group(group_);
  return option->check(expecting("a value", [](const std::string& text) { return !text.empty(); }));
}

void Flags::toggle(const std::string& names, const std::string& help, bool& value) {
  const auto take = [&value](int64_t count) { value = count > 0; };
  record(*command_.add_flag_function(names, take, help)->group(group_), "", Type::kToggle);
}

void Flags::toggle(const std::string& names, const std::string& help, std::optional<bool>& value) {
  const auto take = [&value](int64_t count) { value = count > 0; };
  record(*command_.add_flag_function(names, take, help)->group(group_), "", Type::kToggle);
}

void Flags::text(const Flag& flag, std::string& value) {
  describe(add_values(command_, flag, [&value](const std::string& text) { value = text; }), flag,
           Type::kText);
}

void Flags::repeated(const Flag& flag, Values& values) {
  describe(add_values(command_, flag, [&values](const std::string& text) { values.push_back(text); }), flag,
           Type::kList)
      ->take_all();
}

void Flags::several(const Flag& flag, Values& values) {
  describe(add_values(command_, flag, [&values](const std::string& text) { values.push_back(text); }), flag,
           Type::kList)
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all();
}

void Flags::comma_list(const Flag& flag, Values& values) {
  const auto take = [&values](const std::string& text) {
    for (const std::string_view part : split(text, ',')) values.emplace_back(part);
  };
  describe(add_values(command_, flag, take), flag, Type::kList)->take_all();
}

void Flags::integer(const Flag& flag, std::optional<int64_t>& value, int64_t least, int64_t most) {
  const auto take = [&value](const std::string& text) { value = parse_number<int64_t>(text); };
  const std::string range = most == INT64_MAX ? "up" : fmt::format("to {}", most);
  describe(add_values(command_, flag, take), flag, Type::kInteger)
      ->check(within(fmt::format("a whole number from {} {}", least, range), least, most));
  kinds_.back().least = least;
  if (most < INT64_MAX) kinds_.back().most = most;
}

void Flags::number(const Flag& flag, double& value, double least, double most) {
  take_number(
      flag, [&value](double number) { value = number; }, least, most);
}

void Flags::number(const Flag& flag, std::optional<double>& value, double least, double most) {
  take_number(
      flag, [&value](double number) { value = number; }, least, most);
}

void Flags::take_number(const Flag& flag, const std::function<void(double)>& store, double least,
                        double most) {
  const auto take = [store](const std::string& text) { store(*parse_number<double>(text)); };
  describe(add_values(command_, flag, take), flag, Type::kNumber)
      ->check(within(fmt::format("a number from {} to {}", least, most), least, most));
  std::tie(kinds_.back().least, kinds_.back().most) = std::pair(least, most);
}

void Flags::size(const Flag& flag, std::optional<int64_t>& bytes) {
  describe(add_values(command_, flag, [&bytes](const std::string& text) { bytes = *parse_size(text); }), flag,
           Type::kText)
      ->check(expecting("a size such as 500MB or 2GiB",
                        [](const std::string& text) { return parse_size(text).ok(); }));
}

void Flags::choice(const Flag& flag, std::vector<std::pair<std::string, std::string>>& choices) {
  const auto take = [&choices, name = flag.names.substr(2)](const std::string& text) {
    choices.emplace_back(name, text);
  };
  describe(add_values(command_, flag, take), flag, Type::kText);
}

void Flags::backend_option(const BackendOption& option, BackendChoices& choices) {
  using Kind = BackendOption::Kind;
  const Flag flag{fmt::format("--{}", option.name), std::string(option.value), std::string(option.help)};
  const auto take = [&choices, option](const std::string& text) {
    for (const std::string_view value :
         option.kind == Kind::kCommaList ? split(text, ',') : std::vector<std::string_view>{text})
      choices.given.emplace_back(option.name, value);
  };
  if (option.kind == Kind::kToggle) {
    const auto count = [take](int64_t times) {
      if (times > 0) take("");
    };
    return record(*command_.add_flag_function(flag.names, count, flag.help)->group(group_), "",
                  Type::kToggle);
  }
  CLI::Option* added = describe(add_values(command_, flag, take), flag,
                                option.kind == Kind::kText ? Type::kText : Type::kList);
  if (option.kind != Kind::kText) added->take_all();
  if (!option.choices.empty()) among(split(option.choices, ' '));
}

void Flags::numbers(const Flag& flag, std::vector<float>& values) {
  const auto take = [&values](const std::string& text) {
    const std::vector<float> numbers = *parse_numbers<float>(text, ',');
    values.insert(values.end(), numbers.begin(), numbers.end());
  };
  describe(add_values(command_, flag, take), flag, Type::kNumbers)
      ->expected(1, -1)
      ->allow_extra_args()
      ->check(expecting("numbers with commas between them",
                        [](const std::string& text) { return parse_numbers<float>(text, ',').has_value(); }));
}

std::vector<project::FlagKind> Flags::kinds_of(const Declare& declare) {
  CLI::App command;
  Flags flags(command);
  declare(flags);
  return flags.kinds_;
}

std::vector<project::FlagKind> Flags::operands_of(const Declare& declare) {
  CLI::App command;
  Flags flags(command);
  declare(flags);
  return flags.operands_;
}

Result<void> Flags::apply(const project::Settings& settings, const Declare& declare) {
  CLI::App command;
  Flags flags(command);
  declare(flags);
  for (const project::Setting& setting : settings) {
    try {
      if (CLI::Option* option = command.get_option_no_throw("--" + setting.flag))
        option->add_result(setting.values)->run_callback();
    } catch (const CLI::ParseError& error) {
      const std::string_view cause = error.what();
      return invalid("{}: {}", setting.place, cause.substr(cause.starts_with("--") ? 2 : 0));
    }
  }
  return {};
}

Result<Invocation> parse_arguments(int argc, char** argv,
                                   std::span<const std::unique_ptr<Command>> commands) {
  CLI::App program(std::string(kPurpose), "edgewise");
  program.footer("Run edgewise COMMAND --help for a command's flags and an example.");
  program.require_subcommand(0, 1);
  program.get_formatter()->label("SUBCOMMAND", "COMMAND");
  Invocation invocation;
  bool version = false;
  const std::string json_help(kJsonHelp);
  Flags(program).toggle("--version", "Print the version", version);
  Flags(program).toggle("--json", json_help, invocation.json);
  for (const auto& command : commands) {
    const Command::Help help = command->help();
    CLI::App* app = program.add_subcommand(std::string(help.name), std::string(help.summary));
    app->group("Commands")->footer(fmt::format("Example:\n  {}", help.example));
    app->callback([&invocation, &command, app] {
      invocation.command = command.get();
      command->typed = typed_flags(*app);
    });
    Flags flags(*app);
    flags.toggle("--json", json_help, invocation.json);
    // Declaring every command's flags would take longer than a small run does.
    if (std::find(argv + 1, argv + argc, help.name) != argv + argc) command->declare(flags);
  }
  const std::string names = join(commands, [](const auto& command) { return command->help().name; });
  try {
    program.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return Invocation{.help = program.help()};
  } catch (const CLI::ParseError& error) {
    for (const auto& command : commands) {
      const CLI::App& app = *program.get_subcommand(std::string(command->help().name));
      if (!app.parsed()) continue;
      command->typed = typed_flags(app);
      command->on_wrong_usage(usage_error(program, error.what()));
    }
    if (!program.get_subcommands().empty() || argv[1][0] == '-') return usage_error(program, error.what());
    return invalid("unknown command '{}'", argv[1]).hint("choose from: {}", names);
  }
  if (!invocation.command && !version) return usage_error(program, fmt::format("name a command ({})", names));
  if (version) invocation.command = nullptr;
  return invocation;
}

}  // namespace edgewise::cli
