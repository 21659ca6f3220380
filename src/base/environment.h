#pragma once

#include "base/file.h"

namespace edgewise {

// Null where the variable is empty too.
const char* environment_value(const char* name);

// The folder `kind` under $EDGEWISE_CACHE, $XDG_CACHE_HOME/edgewise or ~/.cache/edgewise. It may not exist
// yet.
Result<Path> cache_folder(std::string_view kind);

}  // namespace edgewise
