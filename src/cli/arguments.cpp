#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/spelling.h"

namespace edgewise::cli {
namespace {

using Arguments = std::span<char* const>;

bool has_argument(Arguments arguments, std::string_view word) {
  return std::ranges::count(arguments, word, [](const char* text) { return std::string_view(text); }) > 0;
}

std::string flag_of(const Option& option) {
  return option.is_positional() ? option.name : "--" + option.name;
}

// CLI11 only splits the arguments and prints help. The table parses the values.
void add_to_parser(CLI::App& parser, const Option& option, const std::string& group) {
  const std::string names = flag_of(option) + (option.alias.empty() ? "" : "," + option.alias);
  if (option.type == Option::Type::kToggle) {
    parser.add_flag(names, std::as_const(option.help))->group(group);
    return;
  }
  CLI::Option* added =
      parser.add_option(names, std::as_const(option.help))->type_name(option.value_name)->group(group);
  added->required(option.is_required)
      ->option_text(option.value_name + (option.is_required ? " (required)" : ""));
  if (option.is_variadic) added->expected(1, -1)->allow_extra_args();
  if (option.type == Option::Type::kList) added->take_all();
}

Settings settings_of(const CLI::App& parser, const OptionTable& table) {
  Settings settings;
  for (const Option& option : table.all()) {
    const CLI::Option* given = parser.get_option(flag_of(option));
    if (given->count() == 0) continue;
    settings.push_back({option.name, given->results()});
    if (option.type == Option::Type::kToggle) settings.back().values = {given->results().back()};
  }
  return settings;
}

Error unexpected_argument(const std::string& argument, const OptionTable& table) {
  if (!argument.starts_with("--")) return invalid("unexpected argument '{}'", argument);
  std::vector<std::string> flags;
  for (const Option& option : table.all()) flags.push_back(flag_of(option));
  const std::string flag = argument.substr(0, argument.find('='));
  return invalid("unknown flag {}", flag).hint("did you mean {}?", nearest_name(flag, flags));
}

Result<Invocation> parse_command(const Command& command, Arguments arguments, bool json) {
  OptionTable table;
  Invocation invocation{&command, declare_command(command, table, json)};

  CLI::App parser(std::string(command.summary), fmt::format("edgewise {}", command.name));
  const bool is_abridged =
      std::ranges::any_of(table.all(), &Option::is_advanced) && !has_argument(arguments, "--help-all");
  parser.set_help_flag("-h,--help", "Print this help");
  parser.set_help_all_flag("--help-all", "Print every flag")->group(is_abridged ? "Options" : "");
  parser.footer(fmt::format("Example:\n  {}", command.example));
  for (const Option& option : table.all())
    add_to_parser(parser, option, !is_abridged ? option.group : option.is_advanced ? "" : "Options");

  Result<void> parsed;
  try {
    parser.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success&) {
    return Invocation{.help = parser.help()};
  } catch (const CLI::ExtrasError&) {
    parsed = unexpected_argument(parser.remaining().front(), table);
  } catch (const CLI::ArgumentMismatch& error) {
    parsed =
        invalid("{}: expected one value", split(error.what(), ':')[0]);  // the message starts with the flag
  } catch (const CLI::ParseError& error) {
    parsed = invalid("{}", error.what());
  }
  invocation.flags = settings_of(parser, table);
  if (parsed.ok()) parsed = table.apply(invocation.flags);
  invocation.json = json;
  if (parsed.ok()) return invocation;

  const Error error = parsed.error().remedy().empty()
                          ? parsed.error().hint("see edgewise {} --help", command.name)
                          : parsed.error();
  if (command.on_usage_error) command.on_usage_error(invocation.flags, error);
  return error;
}

std::string program_help() {
  std::string help = fmt::format(
      "{}\nUsage: edgewise [--json] COMMAND [OPTIONS]\n       edgewise --version\n\nCommands:\n", kPurpose);
  for (const Command& command : commands())
    help += fmt::format("  {:<12}{}\n", command.name, command.summary);
  return help + "\nRun edgewise COMMAND --help for a command's flags and an example.\n";
}

}  // namespace

Result<Invocation> parse_arguments(int argc, char** argv) {
  const std::string names = join(commands(), [](const Command& command) { return command.name; });
  Invocation invocation;
  bool wants_version = false;
  for (Arguments rest(argv + 1, argc - 1); !rest.empty(); rest = rest.subspan(1)) {
    const std::string_view word = rest[0];
    if (word == "-h" || word == "--help") return Invocation{.help = program_help()};
    invocation.json |= word == "--json";
    wants_version |= word == "--version";
    if (word == "--json" || word == "--version") continue;
    if (wants_version) break;
    const auto command = std::ranges::find(commands(), word, &Command::name);
    if (command == commands().end())
      return invalid("unknown command '{}'", word).hint("choose from: {}", names);
    return parse_command(*command, rest.subspan(1), invocation.json);
  }
  if (!wants_version) return invalid("name a command ({})", names).hint("see edgewise --help");
  return invocation;
}

}  // namespace edgewise::cli
