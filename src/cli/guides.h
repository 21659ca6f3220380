// The commands and their flags, for shells and for `man`.
#pragma once

#include "base/error.h"
#include "workflow/config/settings.h"

namespace edgewise {

struct CommandGuide {
  std::string_view name, summary, example;
  std::vector<project::FlagKind> operands, flags;
};

Result<std::string> completion_script(std::string_view shell, std::span<const CommandGuide> commands);
std::string manual_page(std::string_view purpose, std::span<const CommandGuide> commands);

}  // namespace edgewise
