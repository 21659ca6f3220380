#pragma once

#include "base/file.h"

namespace edgewise {

// Null if the variable is unset or empty.
const char* environment_value(const char* name);

// The ELF notes of the program or library that holds this code, which include its build ID.
std::string build_notes();

// The folder `kind` in $EDGEWISE_CACHE, $XDG_CACHE_HOME/edgewise or ~/.cache/edgewise. It may not exist.
Result<Path> cache_folder(std::string_view kind);

}  // namespace edgewise
