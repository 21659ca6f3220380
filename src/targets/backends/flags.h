// Flags that belong to one back end. Each back end lists its own.
#pragma once

#include <span>

#include "runner/tool_messages.h"

namespace edgewise {

struct BackendOption {
  enum class Kind { kText, kHostFile, kRepeated, kAssignments, kCommaList, kToggle };

  std::string_view name, value, help;
  Kind kind = Kind::kText;
  std::string_view choices;  // separated by spaces; empty for any
};

struct BackendOptionValues {
  runner::NamedTexts values;  // in the user's order. A toggle that is on has an empty value

  bool has(std::string_view name) const { return !all(name).empty(); }
  std::vector<std::string> all(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  // The pairs of a repeated KEY=VALUE option.
  Result<runner::NamedTexts> assignments(std::string_view name) const;

  // The flags that belong to `options`. Refuses a value that its option does not allow.
  Result<BackendOptionValues> restricted_to(std::span<const BackendOption> options) const;
  // For a cache key.
  std::string describe() const;
};

// A relative path starts from the home folder on a remote device, and from the current folder on the host.
std::string program_path(const std::string& values, bool is_remote);

}  // namespace edgewise
