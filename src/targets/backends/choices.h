// The flags that belong to one back end or another. Each back end lists its own.
#pragma once

#include <span>

#include "runner/tool_messages.h"

namespace edgewise {

struct BackendOption {
  enum class Kind { kText, kRepeated, kCommaList, kToggle };

  std::string_view name, value, help;
  Kind kind = Kind::kText;
  std::string_view choices;  // separated by spaces; empty for any
};

struct BackendChoices {
  runner::NamedTexts given;  // in the user's order. A toggle that is on has an empty value

  bool has(std::string_view name) const { return !all(name).empty(); }
  std::vector<std::string> all(std::string_view name) const;
  std::string text(std::string_view name, std::string_view otherwise = "") const;
  // Of a repeated KEY=VALUE.
  Result<runner::NamedTexts> assignments(std::string_view name) const;

  // Those that are among the options. Refuses a value that is not one of its option's choices.
  Result<BackendChoices> among(std::span<const BackendOption> options) const;
  // For a cache key.
  std::string describe() const;
};

// As the device should take it. On this machine, a relative path starts from the user's own folder.
std::string program_path(const std::string& given, bool is_remote);

}  // namespace edgewise
