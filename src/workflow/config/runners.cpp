// The `runners` of a project file: back ends that are made of commands.
#include <algorithm>

#include "base/spelling.h"
#include "compiler/quant/recipes.h"
#include "targets/backends/command_template.h"
#include "workflow/config/document.h"

namespace edgewise::project {
namespace {

// Quotes group words, as in a shell. Nothing else of a shell's is there, so what would need one is refused.
Result<std::vector<std::string>> split_command(std::string_view text) {
  std::vector<std::string> words;
  char quote = 0;
  bool is_in_word = false;
  for (const char c : text) {
    if (!quote && std::string_view("|&;<>$`").find(c) != std::string_view::npos)
      return invalid("no shell runs the command, so '{}' would do nothing", c)
          .hint("quote it, or write sh -c '...'");
    const bool is_gap = !quote && std::isspace(static_cast<unsigned char>(c));
    if (!std::exchange(is_in_word, !is_gap) && !is_gap) words.emplace_back();
    if (c == quote || (!quote && (c == '\'' || c == '"'))) {
      quote = quote ? '\0' : c;
    } else if (!is_gap) {
      words.back() += c;
    }
  }
  if (quote) return invalid("a quote is left open");
  return words;
}

Result<void> read_runner_key(const Document& document, const Entry& entry, CommandTemplate& commands) {
  const std::map<std::string, std::string*> texts = {
      {"extension", &commands.extension}, {"target", &commands.quant_target},
      {"input", &commands.input},         {"output", &commands.output},
      {"latency", &commands.latency},     {"latency-unit", &commands.latency_unit}};
  std::vector<std::string> keys = {"build", "run", "send"};
  for (const auto& [key, text] : texts) keys.push_back(key);
  if (std::ranges::count(keys, entry.key) == 0)
    return document.locate(
        entry.at,
        invalid("unknown key '{}'", entry.key).hint("did you mean '{}'?", nearest_name(entry.key, keys)));
  if (entry.value.IsNull()) return {};
  const std::string place = fmt::format("{}: {}", document.location_of(entry.at), entry.key);
  if (texts.contains(entry.key)) {
    *texts.at(entry.key) = EW_TRY(document.text_of(entry));
    EW_TRY(find_quant_target(commands.quant_target).within("{}", place));
  } else if (entry.key == "send") {
    for (const std::string& file : EW_TRY(document.texts_of(entry)))
      commands.send.emplace_back(document.resolve(file));
  } else {
    const std::vector<std::string> given = EW_TRY(document.texts_of(entry));
    (entry.key == "run" ? commands.run : commands.build) =
        entry.value.IsScalar() ? EW_TRY(split_command(given[0]).within("{}", place)) : given;
  }
  return {};
}

}  // namespace

Result<CustomBackends> read_runners(const Document& document, const Entry& section) {
  CustomBackends custom_backends;
  std::error_code ignored;
  const Path folder = std::filesystem::absolute(document.file(), ignored).lexically_normal().parent_path();
  for (const Entry& named : EW_TRY(document.entries_of(section))) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '_'; };
    if (named.key.empty() || !std::ranges::all_of(named.key, is_plain))
      return document.locate(named.at, invalid("a runner's name has only letters, digits, - and _"));
    if (find_backend(named.key).ok())
      return document.locate(
          named.at, invalid("'{}' is a built-in back end", named.key).hint("give the runner another name"));
    CommandTemplate commands{named.key, folder};
    for (const Entry& entry : EW_TRY(document.entries_of(named)))
      EW_TRY(read_runner_key(document, entry, commands));
    custom_backends.push_back(
        EW_TRY(backend_from(std::move(commands))
                   .within("{}: runner '{}'", document.location_of(named.at), named.key)));
  }
  return custom_backends;
}

}  // namespace edgewise::project
