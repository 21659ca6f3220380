#include "targets/backends/flags.h"

#include "base/text.h"

namespace edgewise {

std::vector<std::string> BackendOptionValues::all(std::string_view name) const {
  std::vector<std::string> found;
  for (const auto& [option, value] : values) {
    if (option == name) found.push_back(value);
  }
  return found;
}

std::string BackendOptionValues::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? all(name).back() : std::string(fallback);
}

Result<runner::NamedTexts> BackendOptionValues::assignments(std::string_view name) const {
  runner::NamedTexts pairs;
  for (const std::string& value : all(name)) {
    const size_t sign = value.find('=');
    if (sign == 0 || sign == std::string::npos)
      return invalid("--{}: expected KEY=VALUE, got '{}'", name, value);
    pairs.emplace_back(value.substr(0, sign), value.substr(sign + 1));
  }
  return pairs;
}

Result<BackendOptionValues> BackendOptionValues::restricted_to(std::span<const BackendOption> options) const {
  BackendOptionValues own;
  for (const auto& [name, value] : values) {
    const auto option = std::ranges::find(options, name, &BackendOption::name);
    if (option == options.end()) continue;
    const std::vector<std::string_view> choices = split(option->choices, ' ');
    if (!option->choices.empty() && std::ranges::count(choices, value) == 0)
      return invalid("--{}: unknown value '{}'", name, value).hint("choose from: {}", join(choices));
    own.values.emplace_back(name, value);
  }
  return own;
}

std::string BackendOptionValues::describe() const {
  return join(values, [](const auto& flag) { return fmt::format("{} {:?}", flag.first, flag.second); });
}

std::string program_path(const std::string& given, bool is_remote) {
  if (given.find('/') == std::string::npos || given.starts_with('/') || given.starts_with("~/")) return given;
  std::error_code ignored;
  return is_remote ? "~/" + given : std::filesystem::absolute(given, ignored).lexically_normal().string();
}

}  // namespace edgewise
